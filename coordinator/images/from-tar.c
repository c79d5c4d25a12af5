#include "coordinator/images/from-tar.h"

#include "coordinator/images/folders.h"
#include "coordinator/images/survey.h"
#include "lib/base/archive.h"
#include "lib/base/process.h"
#include "lib/base/text.h"

#define INODE_SIZE 256

typedef struct Import {
    ext2_filsys fs;
    Folders folders;
    Archive *archive;
    const atomic_bool *cancelled;
} Import;

static void import_done(Import *import) {
    folders_done(&import->folders);
    archive_freep(&import->archive);
}

static bool is_cancelled(const Import *import) {
    return import->cancelled && *import->cancelled;
}

/* It is only ever read, so it needs no journal. Its folders are plain lists, as folders.h needs them. */
static int make_filesystem(const char *image, const ImageNeeds *needs, Error *error) {
    uint64_t inodes = needs->inodes + needs->inodes / 2 + 64;
    uint64_t blocks = needs->blocks + needs->blocks / 50 + needs->inodes + inodes * INODE_SIZE / IMAGE_BLOCK_SIZE + 256;
    _cleanup_free_ char *inode_count = xasprintf("%" PRIu64, inodes), *block_count = xasprintf("%" PRIu64, blocks);

    return process_run(&(Process){.argv = ARGV("mke2fs", "-q", "-t", "ext4", "-b", "4096", "-I", "256", "-m", "0", "-O",
                                               "^has_journal,^dir_index,^resize_inode,^metadata_csum", "-E",
                                               "nodiscard,root_owner=0:0", "-N", inode_count, image, block_count)},
                       error);
}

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
static errcode_t drop_link(ext2_filsys fs, TreeNode node) {
    struct ext2_inode inode;
    errcode_t code = node.type == S_IFDIR ? EISDIR : ext2fs_read_inode(fs, node.number, &inode);

    if (code)
        return code;

    if (--inode.i_links_count == 0) {
        if (ext2fs_inode_has_valid_blocks2(fs, &inode))
            code = ext2fs_punch(fs, node.number, &inode, NULL, 0, ~0ULL);
        inode = (struct ext2_inode){0};
        ext2fs_inode_alloc_stats2(fs, node.number, -1, 0);
    }
    return code ? code : ext2fs_write_inode(fs, node.number, &inode);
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

static errcode_t write_contents(Import *import, ext2_ino_t number, uint64_t size) {
    errcode_t code, closing;
    const void *data;
    ext2_file_t file;
    la_int64_t offset;
    size_t length;
    int r;

    code = ext2fs_file_open(import->fs, number, EXT2_FILE_WRITE, &file);
    if (code)
        return code;

    while (!code && (r = archive_read_data_block(import->archive, &data, &length, &offset)) != ARCHIVE_EOF) {
        code = r < ARCHIVE_WARN ? EXT2_ET_SHORT_READ : ext2fs_file_llseek(file, (uint64_t)offset, EXT2_SEEK_SET, NULL);
        if (!code)
            code = is_cancelled(import) ? ECANCELED : ext2fs_file_write(file, data, (unsigned)length, NULL);
    }

    if (!code)
        code = ext2fs_file_set_size2(file, (ext2_off64_t)size);
    closing = ext2fs_file_close(file);
    return code ? code : closing;
}

static errcode_t make_inode(Import *import, ArchiveEntry *entry, ext2_ino_t folder, ext2_ino_t *ret) {
    ext2_filsys fs = import->fs;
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

    return write_contents(import, *ret, (uint64_t)archive_entry_size(entry));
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

/* Programs such as ping carry their capabilities in an attribute. */
static errcode_t set_capabilities(ext2_filsys fs, ext2_ino_t number, ArchiveEntry *entry) {
    const void *value;
    const char *name;
    size_t size;

    archive_entry_xattr_reset(entry);
    while (archive_entry_xattr_next(entry, &name, &value, &size) == ARCHIVE_OK)
        if (streq(name, "security.capability") && size <= 64)
            return set_attribute(fs, number, name, value, size);
    return 0;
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

    return set_capabilities(fs, number, entry);
}

/* `old` is what has the name now, or NULL. It may be the very file that is linked to. */
static errcode_t add_hard_link(Import *import, const char *original, TreeNode folder, const char *name,
                               const TreeNode *old) {
    TreeNode node;
    errcode_t code = folders_find_path(&import->folders, original, &node);

    if (!code)
        code = add_link(import->fs, node);
    if (!code && old)
        code = drop_link(import->fs, *old);
    return code ? code : folders_set_name(&import->folders, folder, name, node);
}

static errcode_t add_folder(Import *import, ArchiveEntry *entry, TreeNode parent, const char *name,
                            const TreeNode *old) {
    errcode_t code = 0;
    TreeNode folder;

    if (old && folders_follow(&import->folders, parent, *old, &folder) == 0 && folder.type == S_IFDIR)
        return set_properties(import->fs, folder.number, entry);

    if (old)
        code = drop_link(import->fs, *old);
    if (!code)
        code = folders_make(&import->folders, parent, name, &folder);
    return code ? code : set_properties(import->fs, folder.number, entry);
}

static errcode_t add_file(Import *import, ArchiveEntry *entry, TreeNode folder, const char *name, const TreeNode *old) {
    TreeNode node = {.type = archive_entry_filetype(entry)};
    errcode_t code = old ? drop_link(import->fs, *old) : 0;

    if (!code)
        code = make_inode(import, entry, folder.number, &node.number);
    if (!code)
        code = folders_set_name(&import->folders, folder, name, node);
    return code ? code : set_properties(import->fs, node.number, entry);
}

static errcode_t add_entry(Import *import, ArchiveEntry *entry) {
    _cleanup_free_ char *path = xstrdup(archive_entry_pathname(entry));
    const char *name;
    const TreeNode *old;
    TreeNode folder, found;
    errcode_t code;

    code = find_parent(&import->folders, path, &folder, &name);
    if (code)
        return code;

    code = folders_look_up(&import->folders, folder, name, &found);
    if (code && code != EXT2_ET_FILE_NOT_FOUND)
        return code;

    old = code ? NULL : &found;
    if (archive_entry_hardlink(entry))
        return add_hard_link(import, archive_entry_hardlink(entry), folder, name, old);
    if (archive_entry_filetype(entry) == AE_IFDIR)
        return add_folder(import, entry, folder, name, old);
    return add_file(import, entry, folder, name, old);
}

static int cannot_write(errcode_t code, Error *error) {
    return error_set(error, -EIO, "cannot write the image: %s", error_message(code));
}

static int fill(ext2_filsys fs, const char *tar, const atomic_bool *cancelled, Error *error) {
    _cleanup_(import_done) Import import = {.fs = fs, .cancelled = cancelled};
    ArchiveEntry *entry;
    errcode_t code;
    int r;

    /* In the default kind of bitmap, the search for a free block passes over all that are taken. */
    fs->default_bitmap_type = EXT2FS_BMAP64_RBTREE;
    fs->umask = 022;
    code = ext2fs_read_bitmaps(fs);
    if (!code)
        code = folders_open(&import.folders, fs);
    if (code)
        return cannot_write(code, error);

    r = archive_open(tar, ARCHIVE_TAR, &import.archive, error);
    if (r < 0)
        return r;

    while ((r = archive_next(import.archive, &entry, error)) > 0) {
        code = is_cancelled(&import) ? ECANCELED : add_entry(&import, entry);
        if (code == ECANCELED)
            return error_set(error, -ECANCELED, "the import was cancelled");
        if (code)
            return error_set(error, code == ENOSPC || code == EXT2_ET_SHORT_WRITE ? -EIO : -EINVAL,
                             "cannot add \"%.200s\": %s", archive_entry_pathname(entry), error_message(code));
    }
    return r;
}

int image_from_tar(const char *tar, const char *image, const atomic_bool *cancelled, Error *error) {
    ext2_filsys fs = NULL;
    ImageNeeds needs;
    errcode_t code;
    int r;

    r = image_survey_tar(tar, cancelled, &needs, error);
    if (r < 0)
        return r;

    r = make_filesystem(image, &needs, error);
    if (r < 0)
        return r;

    initialize_ext2_error_table();
    code = ext2fs_open(image, EXT2_FLAG_RW | EXT2_FLAG_64BITS, 0, 0, unix_io_manager, &fs);
    if (code)
        return cannot_write(code, error);

    r = fill(fs, tar, cancelled, error);
    code = ext2fs_close_free(&fs);
    if (r < 0)
        return r;

    return code ? cannot_write(code, error) : 0;
}
