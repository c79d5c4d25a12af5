#include "coordinator/images/from-tar.h"

#include <ext2fs/ext2fs.h>
#include <fcntl.h>
#include <unistd.h>

#include "common/archive.h"
#include "common/process.h"
#include "common/text.h"
#include "proto/link.h"

#define BLOCK_SIZE 4096
#define INODE_SIZE 256

typedef struct Survey {
    uint64_t inodes, blocks;
    char previous[PATH_MAX];
} Survey;

static bool climbs(const char *path) {
    _cleanup_free_ char *framed = xasprintf("/%s/", path);

    return strstr(framed, "/../");
}

static int survey_entry(Survey *survey, ArchiveEntry *entry, Error *error) {
    const char *name = archive_entry_pathname(entry), *plain = startswith(name, "./") ?: name;
    uint64_t size = (uint64_t)MIN(MAX(archive_entry_size(entry), 0), (la_int64_t)IMAGE_SIZE_MAX);

    if (climbs(name) || climbs(archive_entry_hardlink(entry) ?: ""))
        return error_set(error, -EINVAL, "its entry \"%.200s\" climbs out with \"..\"", name);
    if (streq(plain, "oci-layout") || streq(plain, "repositories"))
        return error_set(error, -EINVAL, "it holds layers, as `docker save` writes them; use `docker export`");

    /* Each may need its folders made, and a block for its name, its attributes or its extents. */
    survey->inodes++;
    for (const char *slash = name; (slash = strchr(slash, '/')) && slash[1]; slash++)
        survey->inodes += strncmp(name, survey->previous, (size_t)(slash - name) + 1) != 0;
    STRING_COPY(survey->previous, name);
    survey->blocks += size / BLOCK_SIZE + 2;

    if (survey->inodes > IMAGE_ENTRIES_MAX || survey->blocks * BLOCK_SIZE > IMAGE_CONTENTS_SIZE_MAX)
        return error_set(error, -EINVAL, "it holds more than the limit of %d files or %s", IMAGE_ENTRIES_MAX,
                         FORMAT_SIZE(IMAGE_CONTENTS_SIZE_MAX));
    return 0;
}

static int survey_tar(const char *tar, Survey *survey, Error *error) {
    _cleanup_(archive_freep) Archive *archive = NULL;
    ArchiveEntry *entry;
    int r;

    if (archive_open(tar, ARCHIVE_ANY, &archive, NULL) < 0)
        return error_set(error, -EINVAL, "it is neither an ext4 filesystem nor a tar");

    while ((r = archive_next(archive, &entry, error)) > 0)
        if ((r = survey_entry(survey, entry, error)) < 0)
            return r;

    if (r >= 0 && survey->inodes == 0)
        return error_set(error, -EINVAL, "it holds no files");
    return r < 0 ? -EINVAL : 0;
}

/* It is only ever read, so it needs no journal. libext2fs is quickest at folders with no index. */
static int make_filesystem(const char *image, const Survey *survey, Error *error) {
    uint64_t inodes = survey->inodes + survey->inodes / 2 + 64;
    uint64_t blocks = survey->blocks + survey->blocks / 50 + survey->inodes + inodes * INODE_SIZE / BLOCK_SIZE + 256;
    _cleanup_free_ char *inode_count = xasprintf("%" PRIu64, inodes), *block_count = xasprintf("%" PRIu64, blocks);

    return process_run(&(Process){.argv = ARGV("mke2fs", "-q", "-t", "ext4", "-b", "4096", "-I", "256", "-m", "0", "-O",
                                               "^has_journal,^dir_index,^resize_inode,^metadata_csum", "-E",
                                               "nodiscard,root_owner=0:0", "-N", inode_count, image, block_count)},
                       error);
}

static errcode_t add_name(ext2_filsys fs, ext2_ino_t folder, const char *name, ext2_ino_t number, mode_t mode) {
    static const int types[16] = {
        [S_IFREG >> 12] = EXT2_FT_REG_FILE, [S_IFDIR >> 12] = EXT2_FT_DIR,    [S_IFLNK >> 12] = EXT2_FT_SYMLINK,
        [S_IFCHR >> 12] = EXT2_FT_CHRDEV,   [S_IFBLK >> 12] = EXT2_FT_BLKDEV, [S_IFIFO >> 12] = EXT2_FT_FIFO,
        [S_IFSOCK >> 12] = EXT2_FT_SOCK,
    };
    errcode_t code = ext2fs_link(fs, folder, name, number, types[(mode & S_IFMT) >> 12]);

    if (code == EXT2_ET_DIR_NO_SPACE)
        code = ext2fs_expand_dir(fs, folder) ?: ext2fs_link(fs, folder, name, number, types[(mode & S_IFMT) >> 12]);
    return code;
}

static errcode_t make_folder(ext2_filsys fs, ext2_ino_t parent, const char *name, ext2_ino_t *ret) {
    return ext2fs_new_inode(fs, parent, S_IFDIR, NULL, ret)
               ?: ext2fs_mkdir(fs, parent, *ret, NULL)
                  ?
                  : add_name(fs, parent, name, *ret, S_IFDIR);
}

/* Finds or makes the folder that holds `path`, following links within the image. Cuts `path` up. */
static errcode_t find_parent(ext2_filsys fs, char *path, ext2_ino_t *ret_folder, const char **ret_name) {
    ext2_ino_t folder = EXT2_ROOT_INO;
    char *rest, *name = strtok_r(path, "/", &rest);

    for (char *next; name && (next = strtok_r(NULL, "/", &rest)); name = next) {
        ext2_ino_t parent = folder;
        errcode_t code = ext2fs_lookup(fs, parent, name, (int)strlen(name), NULL, &folder);

        if (strlen(name) > EXT2_NAME_LEN)
            return ENAMETOOLONG;
        code = code == EXT2_ET_FILE_NOT_FOUND ? make_folder(fs, parent, name, &folder)
                                              : code ?: ext2fs_follow_link(fs, EXT2_ROOT_INO, parent, folder, &folder);
        if (code)
            return code;
    }

    *ret_folder = folder;
    *ret_name = name ?: ".";
    return strlen(*ret_name) > EXT2_NAME_LEN ? ENAMETOOLONG : 0;
}

/* A later entry replaces an earlier one of its name, unless that is a folder. */
static errcode_t remove_name(ext2_filsys fs, ext2_ino_t folder, const char *name, ext2_ino_t number) {
    struct ext2_inode inode;
    errcode_t code = ext2fs_read_inode(fs, number, &inode);

    if (code || S_ISDIR(inode.i_mode))
        return code ?: EISDIR;

    if (--inode.i_links_count == 0) {
        if (ext2fs_inode_has_valid_blocks2(fs, &inode))
            code = ext2fs_punch(fs, number, &inode, NULL, 0, ~0ULL);
        inode = (struct ext2_inode){0};
        ext2fs_inode_alloc_stats2(fs, number, -1, 0);
    }
    return code ?: ext2fs_write_inode(fs, number, &inode) ?: ext2fs_unlink(fs, folder, name, 0, 0);
}

static errcode_t make_hard_link(ext2_filsys fs, const char *original, ext2_ino_t folder, const char *name) {
    struct ext2_inode inode;
    ext2_ino_t number;
    errcode_t code =
        ext2fs_namei(fs, EXT2_ROOT_INO, EXT2_ROOT_INO, original, &number) ?: ext2fs_read_inode(fs, number, &inode);

    if (code || S_ISDIR(inode.i_mode) || inode.i_links_count == EXT2_LINK_MAX)
        return code ?: EMLINK;

    inode.i_links_count++;
    return ext2fs_write_inode(fs, number, &inode) ?: add_name(fs, folder, name, number, inode.i_mode);
}

static errcode_t write_contents(ext2_filsys fs, ext2_ino_t number, Archive *archive, uint64_t size) {
    errcode_t code, closing;
    const void *data;
    ext2_file_t file;
    la_int64_t offset;
    size_t length;
    int r;

    code = ext2fs_file_open(fs, number, EXT2_FILE_WRITE, &file);
    if (code)
        return code;

    while (!code && (r = archive_read_data_block(archive, &data, &length, &offset)) != ARCHIVE_EOF)
        code = r < ARCHIVE_WARN ? EXT2_ET_SHORT_READ
                                : ext2fs_file_llseek(file, (uint64_t)offset, EXT2_SEEK_SET, NULL)
                                      ?: ext2fs_file_write(file, data, (unsigned)length, NULL);

    code = code ?: ext2fs_file_set_size2(file, (ext2_off64_t)size);
    closing = ext2fs_file_close(file);
    return code ?: closing;
}

static errcode_t make_node(ext2_filsys fs, Archive *archive, ArchiveEntry *entry, ext2_ino_t folder, ext2_ino_t *ret) {
    struct ext2_inode inode = {.i_mode = (uint16_t)archive_entry_filetype(entry), .i_links_count = 1};
    uint32_t major_number = (uint32_t)archive_entry_rdevmajor(entry),
             minor_number = (uint32_t)archive_entry_rdevminor(entry);
    errcode_t code = ext2fs_new_inode(fs, folder, inode.i_mode, NULL, ret);
    ext2_extent_handle_t extents;

    if (code || S_ISLNK(inode.i_mode))
        return code ?: ext2fs_symlink(fs, folder, *ret, NULL, archive_entry_symlink(entry) ?: "");

    if (S_ISCHR(inode.i_mode) || S_ISBLK(inode.i_mode))
        inode.i_block[1] = (minor_number & 0xff) | major_number << 8 | (minor_number & ~0xffU) << 12;

    /* Opening an empty inode's extents is what gives it some. */
    if (S_ISREG(inode.i_mode) && (code = ext2fs_extent_open2(fs, *ret, &inode, &extents)) == 0)
        ext2fs_extent_free(extents);

    ext2fs_inode_alloc_stats2(fs, *ret, +1, 0);
    code = code ?: ext2fs_write_new_inode(fs, *ret, &inode);
    return code || !S_ISREG(inode.i_mode) ? code
                                          : write_contents(fs, *ret, archive, (uint64_t)archive_entry_size(entry));
}

/* Programs such as ping carry their capabilities in an attribute. */
static errcode_t set_capabilities(ext2_filsys fs, ext2_ino_t number, ArchiveEntry *entry) {
    struct ext2_xattr_handle *attributes = NULL;
    errcode_t code = 0;
    const void *value;
    const char *name;
    size_t size;

    archive_entry_xattr_reset(entry);
    while (!attributes && archive_entry_xattr_next(entry, &name, &value, &size) == ARCHIVE_OK)
        if (streq(name, "security.capability") && size <= 64 &&
            (code = ext2fs_xattrs_open(fs, number, &attributes)) == 0)
            code = ext2fs_xattrs_read(attributes) ?: ext2fs_xattr_set(attributes, name, value, size);

    if (attributes)
        ext2fs_xattrs_close(&attributes);
    return code;
}

static errcode_t set_properties(ext2_filsys fs, ext2_ino_t number, ArchiveEntry *entry) {
    uint32_t uid = (uint32_t)archive_entry_uid(entry), gid = (uint32_t)archive_entry_gid(entry);
    struct ext2_inode inode;
    errcode_t code = ext2fs_read_inode(fs, number, &inode);

    inode.i_mode = (uint16_t)((inode.i_mode & S_IFMT) | (archive_entry_perm(entry) & 07777));
    inode.i_uid = (uint16_t)uid;
    inode.i_gid = (uint16_t)gid;
    ext2fs_set_i_uid_high(inode, uid >> 16);
    ext2fs_set_i_gid_high(inode, gid >> 16);
    inode.i_mtime = inode.i_atime = inode.i_ctime = (uint32_t)archive_entry_mtime(entry);
    return code ?: ext2fs_write_inode(fs, number, &inode) ?: set_capabilities(fs, number, entry);
}

static errcode_t add_entry(ext2_filsys fs, Archive *archive, ArchiveEntry *entry) {
    _cleanup_free_ char *path = xstrdup(archive_entry_pathname(entry));
    mode_t type = archive_entry_filetype(entry);
    ext2_ino_t folder, number, followed;
    const char *name;
    errcode_t code;

    code = find_parent(fs, path, &folder, &name);
    if (!code && ext2fs_lookup(fs, folder, name, (int)strlen(name), NULL, &number) == 0) {
        if (type == AE_IFDIR && ext2fs_follow_link(fs, EXT2_ROOT_INO, folder, number, &followed) == 0 &&
            ext2fs_check_directory(fs, followed) == 0)
            return set_properties(fs, followed, entry);
        if (archive_entry_hardlink(entry) &&
            ext2fs_namei(fs, EXT2_ROOT_INO, EXT2_ROOT_INO, archive_entry_hardlink(entry), &followed) == 0 &&
            followed == number)
            return 0;
        code = remove_name(fs, folder, name, number);
    }
    if (code || archive_entry_hardlink(entry))
        return code ?: make_hard_link(fs, archive_entry_hardlink(entry), folder, name);

    code = type == AE_IFDIR ? make_folder(fs, folder, name, &number)
                            : make_node(fs, archive, entry, folder, &number) ?: add_name(fs, folder, name, number, type);
    return code ?: set_properties(fs, number, entry);
}

static int fill(ext2_filsys fs, const char *tar, Error *error) {
    _cleanup_(archive_freep) Archive *archive = NULL;
    ArchiveEntry *entry;
    int r;

    fs->umask = 022;
    r = archive_open(tar, ARCHIVE_ANY, &archive, error);
    while (r >= 0 && (r = archive_next(archive, &entry, error)) > 0) {
        errcode_t code = add_entry(fs, archive, entry);

        if (code)
            return error_set(error, code == ENOSPC || code == EXT2_ET_SHORT_WRITE ? -EIO : -EINVAL,
                             "cannot add \"%.200s\": %s", archive_entry_pathname(entry), error_message(code));
    }
    return r;
}

int image_from_tar(const char *tar, const char *image, Error *error) {
    Survey survey = {0};
    ext2_filsys fs = NULL;
    errcode_t code, closing;
    int r;

    r = survey_tar(tar, &survey, error);
    if (r >= 0)
        r = make_filesystem(image, &survey, error);
    if (r < 0)
        return r;

    initialize_ext2_error_table();
    code = ext2fs_open(image, EXT2_FLAG_RW | EXT2_FLAG_64BITS, 0, 0, unix_io_manager, &fs) ?: ext2fs_read_bitmaps(fs);
    r = code ? 0 : fill(fs, tar, error);

    closing = fs ? ext2fs_close_free(&fs) : 0;
    return r >= 0 && (code || closing)
               ? error_set(error, -EIO, "cannot write the image: %s", error_message(code ?: closing))
               : r;
}
