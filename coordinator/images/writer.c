#include "coordinator/images/writer.h"

#include <sodium.h>
#include <unistd.h>

#include "lib/base/text.h"

#define INODE_SIZE 256
#define FOLDER_DEPTH_MAX 2048

/* Finds or makes the folder that holds `path`, following links within the image. Cuts `path` up. */
static errcode_t find_parent(Folders *folders, char *path, TreeNode *ret_folder, const char **ret_name) {
    char *rest, *name = strtok_r(path, "/", &rest);
    TreeNode folder = ROOT_NODE;

    for (char *next; name && (next = strtok_r(NULL, "/", &rest)); name = next) {
        TreeNode found;
        errcode_t code = folders_look_up(folders, folder, name, &found);

        if (code == EXT2_ET_FILE_NOT_FOUND)
            code = folders_make(folders, folder, name, &folder);
        else if (!code)
            code = folders_follow(folders, folder, found, &folder);
        if (code)
            return code;
    }

    *ret_folder = folder;
    *ret_name = text_or(name, ".");
    return 0;
}

/* A later entry replaces an earlier one of its name, unless that is a folder. */
static errcode_t free_inode(ext2_filsys fs, TreeNode node, struct ext2_inode *inode) {
    errcode_t code = ext2fs_free_ext_attr(fs, node.number, NULL);

    if (!code)
        code = ext2fs_read_inode(fs, node.number, inode);
    if (!code && ext2fs_inode_has_valid_blocks2(fs, inode))
        code = ext2fs_punch(fs, node.number, inode, NULL, 0, ~0ULL);

    ext2fs_inode_alloc_stats2(fs, node.number, -1, node.type == S_IFDIR);
    return code ? code
                : ext2fs_write_inode_full(fs, node.number, (struct ext2_inode *)(uint8_t[INODE_SIZE]){0}, INODE_SIZE);
}

/* A folder has only one name, and must be empty. */
static errcode_t drop_link(ext2_filsys fs, TreeNode node) {
    struct ext2_inode inode;
    errcode_t code = ext2fs_read_inode(fs, node.number, &inode);

    if (code)
        return code;
    if (node.type == S_IFDIR || --inode.i_links_count == 0)
        return free_inode(fs, node, &inode);
    return ext2fs_write_inode(fs, node.number, &inode);
}

static errcode_t remove_tree(ImageWriter *writer, TreeNode folder, const char *name, unsigned depth);

/* NOLINTNEXTLINE(misc-no-recursion): the depth has a limit. */
static errcode_t empty_folder(ImageWriter *writer, TreeNode folder, unsigned depth) {
    _cleanup_strings_ Vector names = {0};
    errcode_t code = depth > FOLDER_DEPTH_MAX ? ELOOP : folders_list(&writer->folders, folder, &names);

    for (size_t i = 0; !code && i < names.count; i++)
        code = remove_tree(writer, folder, names.items[i], depth + 1);
    return code;
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth has a limit. */
static errcode_t remove_tree(ImageWriter *writer, TreeNode folder, const char *name, unsigned depth) {
    TreeNode node;
    errcode_t code = streq(name, ".") ? EISDIR : folders_look_up(&writer->folders, folder, name, &node);

    if (!code && node.type == S_IFDIR)
        code = empty_folder(writer, node, depth);
    if (!code)
        code = folders_unset_name(&writer->folders, folder, name);
    return code ? code : drop_link(writer->fs, node);
}

static errcode_t add_link(ext2_filsys fs, TreeNode node) {
    struct ext2_inode inode;
    errcode_t code = node.type == S_IFDIR ? EISDIR : ext2fs_read_inode(fs, node.number, &inode);

    if (code)
        return code;
    if (inode.i_links_count == EXT2_LINK_MAX)
        return EMLINK;

    inode.i_links_count++;
    return ext2fs_write_inode(fs, node.number, &inode);
}

static errcode_t write_contents(ImageWriter *writer, ext2_ino_t number, uint64_t size) {
    errcode_t code, closing;
    const void *data;
    ext2_file_t file;
    la_int64_t offset;
    size_t length;
    int r;

    code = ext2fs_file_open(writer->fs, number, EXT2_FILE_WRITE, &file);
    if (code)
        return code;

    while (!code && (r = archive_read_data_block(writer->archive, &data, &length, &offset)) != ARCHIVE_EOF) {
        code = r < ARCHIVE_WARN ? EXT2_ET_SHORT_READ : ext2fs_file_llseek(file, (uint64_t)offset, EXT2_SEEK_SET, NULL);
        if (!code)
            code = ext2fs_file_write(file, data, (unsigned)length, NULL);
    }

    if (!code)
        code = ext2fs_file_set_size2(file, (ext2_off64_t)size);
    closing = ext2fs_file_close(file);
    return code ? code : closing;
}

static errcode_t make_inode(ImageWriter *writer, ArchiveEntry *entry, ext2_ino_t folder, ext2_ino_t *ret) {
    ext2_filsys fs = writer->fs;
    struct ext2_inode inode = {.i_mode = (uint16_t)archive_entry_filetype(entry), .i_links_count = 1};
    uint32_t major_number = (uint32_t)archive_entry_rdevmajor(entry),
             minor_number = (uint32_t)archive_entry_rdevminor(entry);
    ext2_extent_handle_t extents;
    errcode_t code;

    code = ext2fs_new_inode(fs, folder, inode.i_mode, NULL, ret);
    if (code)
        return code;

    if (S_ISLNK(inode.i_mode))
        return ext2fs_symlink(fs, folder, *ret, NULL, text_or(archive_entry_symlink(entry), ""));

    if (S_ISCHR(inode.i_mode) || S_ISBLK(inode.i_mode))
        inode.i_block[1] = (minor_number & 0xff) | major_number << 8 | (minor_number & ~0xffU) << 12;

    /* Opening an empty inode's extents is what gives it some. */
    if (S_ISREG(inode.i_mode)) {
        code = ext2fs_extent_open2(fs, *ret, &inode, &extents);
        if (code)
            return code;

        ext2fs_extent_free(extents);
    }

    ext2fs_inode_alloc_stats2(fs, *ret, +1, 0);
    code = ext2fs_write_new_inode(fs, *ret, &inode);
    if (code || !S_ISREG(inode.i_mode))
        return code;

    return write_contents(writer, *ret, (uint64_t)archive_entry_size(entry));
}

static errcode_t set_attribute(ext2_filsys fs, ext2_ino_t number, const char *name, const void *value, size_t size) {
    struct ext2_xattr_handle *attributes;
    errcode_t code;

    code = ext2fs_xattrs_open(fs, number, &attributes);
    if (code)
        return code;

    code = ext2fs_xattrs_read(attributes);
    if (!code)
        code = ext2fs_xattr_set(attributes, name, value, size);

    ext2fs_xattrs_close(&attributes);
    return code;
}

/* Programs such as ping carry their capabilities in one. The overlay would take its own kind for instructions. */
static errcode_t set_attributes(ext2_filsys fs, ext2_ino_t number, ArchiveEntry *entry) {
    errcode_t code = 0;
    const void *value;
    const char *name;
    size_t size;

    archive_entry_xattr_reset(entry);
    while (!code && archive_entry_xattr_next(entry, &name, &value, &size) == ARCHIVE_OK)
        if (startswith(name, "user.") || startswith(name, "system.posix_acl_") || streq(name, "security.capability") ||
            (startswith(name, "trusted.") && !startswith(name, "trusted.overlay.")))
            code = set_attribute(fs, number, name, value, size);
    return code;
}

static errcode_t set_properties(ext2_filsys fs, ext2_ino_t number, ArchiveEntry *entry) {
    uint32_t uid = (uint32_t)archive_entry_uid(entry), gid = (uint32_t)archive_entry_gid(entry);
    struct ext2_inode inode;
    errcode_t code;

    code = ext2fs_read_inode(fs, number, &inode);
    if (code)
        return code;

    inode.i_mode = (uint16_t)((inode.i_mode & S_IFMT) | (archive_entry_perm(entry) & 07777));
    inode.i_uid = (uint16_t)uid;
    inode.i_gid = (uint16_t)gid;
    ext2fs_set_i_uid_high(inode, uid >> 16);
    ext2fs_set_i_gid_high(inode, gid >> 16);
    inode.i_mtime = inode.i_atime = inode.i_ctime = (uint32_t)archive_entry_mtime(entry);
    code = ext2fs_write_inode(fs, number, &inode);
    if (code)
        return code;

    return set_attributes(fs, number, entry);
}

/* `old` is what has the name now, or NULL. It may be the very file that is linked to. */
static errcode_t add_hard_link(ImageWriter *writer, const char *original, TreeNode folder, const char *name,
                               const TreeNode *old) {
    TreeNode node;
    errcode_t code = folders_find_path(&writer->folders, original, &node);

    if (!code)
        code = add_link(writer->fs, node);
    if (!code && old)
        code = drop_link(writer->fs, *old);
    return code ? code : folders_set_name(&writer->folders, folder, name, node);
}

static errcode_t add_folder(ImageWriter *writer, ArchiveEntry *entry, TreeNode parent, const char *name,
                            const TreeNode *old) {
    errcode_t code = 0;
    TreeNode folder;

    if (old && (!writer->is_layer || old->type == S_IFDIR) &&
        folders_follow(&writer->folders, parent, *old, &folder) == 0 && folder.type == S_IFDIR)
        return set_properties(writer->fs, folder.number, entry);

    if (old)
        code = drop_link(writer->fs, *old);
    if (!code)
        code = folders_make(&writer->folders, parent, name, &folder);
    return code ? code : set_properties(writer->fs, folder.number, entry);
}

static errcode_t add_file(ImageWriter *writer, ArchiveEntry *entry, TreeNode folder, const char *name,
                          const TreeNode *old) {
    TreeNode node = {.type = archive_entry_filetype(entry)};
    errcode_t code = old ? drop_link(writer->fs, *old) : 0;

    if (!code)
        code = make_inode(writer, entry, folder.number, &node.number);
    if (!code)
        code = folders_set_name(&writer->folders, folder, name, node);
    return code ? code : set_properties(writer->fs, node.number, entry);
}

static errcode_t add_entry(ImageWriter *writer, ArchiveEntry *entry) {
    _cleanup_free_ char *path = xstrdup(archive_entry_pathname(entry));
    const char *name;
    const TreeNode *old;
    TreeNode folder, found;
    errcode_t code;

    code = find_parent(&writer->folders, path, &folder, &name);
    if (code)
        return code;

    code = folders_look_up(&writer->folders, folder, name, &found);
    if (code && code != EXT2_ET_FILE_NOT_FOUND)
        return code;

    old = code ? NULL : &found;
    if (old && old->type == S_IFDIR && (archive_entry_hardlink(entry) || archive_entry_filetype(entry) != AE_IFDIR)) {
        code = writer->is_layer ? remove_tree(writer, folder, name, 0) : EISDIR;
        if (code)
            return code;
        old = NULL;
    }

    if (archive_entry_hardlink(entry))
        return add_hard_link(writer, archive_entry_hardlink(entry), folder, name, old);
    if (archive_entry_filetype(entry) == AE_IFDIR)
        return add_folder(writer, entry, folder, name, old);
    return add_file(writer, entry, folder, name, old);
}

static int cannot_write(errcode_t code, Error *error) {
    return error_set(error, -EIO, "cannot write the image: %s", error_message(code));
}

/* It is only ever read, so it needs no journal. Its folders are plain lists, as folders.h needs them. */
static struct ext2_super_block describe_filesystem(uint64_t inodes, uint64_t blocks) {
    struct ext2_super_block wanted = {
        .s_rev_level = EXT2_DYNAMIC_REV,
        .s_log_block_size = (uint32_t)__builtin_ctz(IMAGE_BLOCK_SIZE / EXT2_MIN_BLOCK_SIZE),
        .s_inode_size = INODE_SIZE,
        .s_inodes_count = (uint32_t)inodes,
        .s_log_groups_per_flex = 4,
        .s_feature_compat = EXT2_FEATURE_COMPAT_EXT_ATTR,
        .s_feature_incompat =
            EXT2_FEATURE_INCOMPAT_FILETYPE | EXT3_FEATURE_INCOMPAT_EXTENTS | EXT4_FEATURE_INCOMPAT_FLEX_BG,
        .s_feature_ro_compat = EXT2_FEATURE_RO_COMPAT_SPARSE_SUPER | EXT2_FEATURE_RO_COMPAT_LARGE_FILE |
                               EXT4_FEATURE_RO_COMPAT_HUGE_FILE | EXT4_FEATURE_RO_COMPAT_DIR_NLINK,
    };

    ext2fs_blocks_count_set(&wanted, blocks);
    return wanted;
}

/* The file is all holes, which read as the zeros that empty inodes have. An overlay ties itself to the UUID. */
static errcode_t make_filesystem(ImageWriter *writer, int fd, struct ext2_super_block *wanted) {
    _cleanup_free_ char *name = xasprintf("%d", fd);
    TreeNode lost;
    errcode_t code;

    code = ext2fs_initialize(name, EXT2_FLAG_RW | EXT2_FLAG_64BITS, wanted, unixfd_io_manager, &writer->fs);
    if (!code)
        code = ext2fs_allocate_tables(writer->fs);
    if (code)
        return code;

    writer->fs->umask = 022;
    writer->fs->super->s_def_hash_version = EXT2_HASH_HALF_MD4;
    writer->fs->super->s_default_mount_opts = EXT2_DEFM_XATTR_USER | EXT2_DEFM_ACL;
    randombytes_buf(writer->fs->super->s_uuid, sizeof(writer->fs->super->s_uuid));
    for (ext2_ino_t reserved = EXT2_BAD_INO; reserved < EXT2_FIRST_INODE(writer->fs->super); reserved++)
        if (reserved != EXT2_ROOT_INO)
            ext2fs_inode_alloc_stats2(writer->fs, reserved, +1, 0);

    code = folders_open(&writer->folders, writer->fs);
    return code ? code : folders_make(&writer->folders, ROOT_NODE, "lost+found", &lost);
}

int image_writer_open(ImageWriter *writer, int fd, const ImageNeeds *needs, uint64_t size_max, Error *error) {
    uint64_t inodes = needs->inodes + needs->inodes / 2 + 64;
    uint64_t blocks = needs->blocks + needs->blocks / 50 + needs->inodes + inodes * INODE_SIZE / IMAGE_BLOCK_SIZE + 256;
    struct ext2_super_block wanted = describe_filesystem(inodes, blocks);
    errcode_t code;

    if (blocks * IMAGE_BLOCK_SIZE > size_max)
        return error_set(error, -EFBIG, "the image would take %s, and the quota for images has %s left",
                         FORMAT_SIZE(blocks * IMAGE_BLOCK_SIZE), FORMAT_SIZE(size_max));

    initialize_ext2_error_table();
    code = ftruncate(fd, (off_t)(blocks * IMAGE_BLOCK_SIZE)) < 0 ? errno : make_filesystem(writer, fd, &wanted);
    return code ? cannot_write(code, error) : 0;
}

static int cannot_change(const char *verb, const char *path, errcode_t code, Error *error) {
    return error_set(error, code == ENOSPC || code == EXT2_ET_SHORT_WRITE ? -EIO : -EINVAL, "cannot %s \"%.200s\": %s",
                     verb, path, error_message(code));
}

int image_writer_add_tar(ImageWriter *writer, Archive *archive, bool is_layer, Error *error) {
    ArchiveEntry *entry;
    int r;

    writer->archive = archive;
    writer->is_layer = is_layer;
    while ((r = tar_next(archive, is_layer, &entry, error)) > 0) {
        const char *path = archive_entry_pathname(entry);
        errcode_t code = is_layer && is_whiteout(path) ? 0 : add_entry(writer, entry);

        if (code)
            return cannot_change("add", path, code, error);
    }
    return r;
}

/* It follows no link: in the layer that has the whiteout, each folder on the way is a real one. */
int image_writer_apply_whiteout(ImageWriter *writer, const char *path, Error *error) {
    _cleanup_free_ char *copy = xstrdup(path);
    char *rest, *name = strtok_r(copy, "/", &rest);
    TreeNode folder = ROOT_NODE;
    errcode_t code;

    for (char *next; (next = strtok_r(NULL, "/", &rest)); name = next)
        if (folders_look_up(&writer->folders, folder, name, &folder) != 0 || folder.type != S_IFDIR)
            return 0;

    if (streq(name, WHITEOUT_OF_ALL))
        code = empty_folder(writer, folder, 0);
    else
        code = remove_tree(writer, folder, name + strlen(WHITEOUT_PREFIX), 0);
    return code && code != EXT2_ET_FILE_NOT_FOUND ? cannot_change("apply", path, code, error) : 0;
}

int image_writer_add_text(ImageWriter *writer, const char *name, const char *text, Error *error) {
    _cleanup_(archive_freep) Archive *packer = must(archive_write_new()), *tar = must(archive_read_new());
    size_t room = strlen(text) + 16 * KIB, size = 0;
    _cleanup_free_ char *packed = xcalloc(1, room);
    int r;

    archive_write_set_format_ustar(packer);
    archive_write_open_memory(packer, packed, room, &size);
    r = archive_add(packer, name, 0644, text, strlen(text), error);
    if (r < 0)
        return r;

    archive_write_close(packer);
    archive_read_support_format_tar(tar);
    archive_read_open_memory(tar, packed, size);
    return image_writer_add_tar(writer, tar, true, error);
}

int image_writer_finish(ImageWriter *writer, Error *error) {
    errcode_t code = ext2fs_close_free(&writer->fs);

    return code ? cannot_write(code, error) : 0;
}

void image_writer_done(ImageWriter *writer) {
    folders_done(&writer->folders);
    ext2fs_free(TAKE_PTR(writer->fs));
}
