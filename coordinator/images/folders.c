#include "coordinator/images/folders.h"

#include "lib/base/digest.h"
#include "lib/base/text.h"

/* As many as Linux follows in one path. */
#define LINKS_FOLLOWED_MAX 40

/* A name is indexed by a hash, so that a long one takes no more memory than a short one. */
typedef struct Key {
    char hex[33];
} Key;

typedef struct Name {
    Key key;
    TreeNode node;
    uint32_t offset; /* of its entry in its folder */
} Name;

DEFINE_CLEANUP(ext2_file_t, ext2fs_file_close)

static Key key_of(TreeNode folder, const char *name) {
    _cleanup_free_ char *text = xasprintf("%u/%s", folder.number, name);
    Key key;

    STRING_COPY(key.hex, digest_of(text, strlen(text)).hex);
    return key;
}

static void index_name(Folders *folders, TreeNode folder, const char *name, TreeNode node, uint32_t offset) {
    Name *indexed = new0(Name);

    *indexed = (Name){.key = key_of(folder, name), .node = node, .offset = offset};
    map_put(&folders->names, indexed->key.hex, indexed);
}

errcode_t folders_open(Folders *folders, ext2_filsys fs) {
    errcode_t code = ext2fs_mkdir(fs, EXT2_ROOT_INO, EXT2_ROOT_INO, NULL);

    folders->fs = fs;
    index_name(folders, ROOT_NODE, "..", ROOT_NODE, 0);
    return code;
}

void folders_done(Folders *folders) {
    map_free_values(&folders->names);
}

errcode_t folders_look_up(const Folders *folders, TreeNode folder, const char *name, TreeNode *ret) {
    const Name *indexed;

    if (folder.type != S_IFDIR)
        return ENOTDIR;
    if (strlen(name) > EXT2_NAME_LEN)
        return ENAMETOOLONG;
    if (streq(name, ".")) {
        *ret = folder;
        return 0;
    }

    indexed = map_get(&folders->names, key_of(folder, name).hex);
    if (!indexed)
        return EXT2_ET_FILE_NOT_FOUND;

    *ret = indexed->node;
    return 0;
}

static errcode_t read_at(ext2_file_t file, uint64_t offset, void *data, unsigned size) {
    errcode_t code = ext2fs_file_llseek(file, offset, EXT2_SEEK_SET, NULL);

    return code ? code : ext2fs_file_read(file, data, size, NULL);
}

static errcode_t write_at(ext2_file_t file, uint64_t offset, const void *data, unsigned size) {
    errcode_t code = ext2fs_file_llseek(file, offset, EXT2_SEEK_SET, NULL);

    if (!code)
        code = ext2fs_file_write(file, data, size, NULL);
    return code ? code : ext2fs_file_flush(file);
}

static errcode_t read_link(ext2_filsys fs, TreeNode link, char **ret) {
    _cleanup_(ext2fs_file_closep) ext2_file_t file = NULL;
    _cleanup_free_ char *target = NULL;
    struct ext2_inode inode;
    errcode_t code;

    code = ext2fs_read_inode(fs, link.number, &inode);
    if (code)
        return code;
    if (inode.i_size < sizeof(inode.i_block)) {
        *ret = xstrndup((const char *)inode.i_block, inode.i_size);
        return 0;
    }

    target = xcalloc(1, inode.i_size + 1);
    code = ext2fs_file_open(fs, link.number, 0, &file);
    if (!code)
        code = read_at(file, 0, target, inode.i_size);
    if (code)
        return code;

    *ret = TAKE_PTR(target);
    return 0;
}

/* Walks `path` from `node`. A link is replaced by its target, in front of what is left of the path. */
static errcode_t walk(const Folders *folders, TreeNode node, const char *path, bool follows_last, TreeNode *ret) {
    _cleanup_free_ char *remaining = xstrdup(path);
    char *cursor = remaining;
    unsigned links = 0;

    node = path[0] == '/' ? ROOT_NODE : node;
    for (const char *name; (name = strsep(&cursor, "/"));) {
        _cleanup_free_ char *target = NULL;
        TreeNode found;
        errcode_t code = folders_look_up(folders, node, isempty(name) ? "." : name, &found);

        if (code)
            return code;
        if (found.type != S_IFLNK || (!cursor && !follows_last)) {
            node = found;
            continue;
        }

        code = ++links > LINKS_FOLLOWED_MAX ? ELOOP : read_link(folders->fs, found, &target);
        if (code)
            return code;

        node = target[0] == '/' ? ROOT_NODE : node;
        cursor = cursor ? xasprintf("%s/%s", target, cursor) : xstrdup(target);
        free(TAKE_VALUE(remaining, cursor));
    }

    *ret = node;
    return 0;
}

errcode_t folders_follow(const Folders *folders, TreeNode folder, TreeNode node, TreeNode *ret) {
    _cleanup_free_ char *target = NULL;
    errcode_t code;

    if (node.type != S_IFLNK) {
        *ret = node;
        return 0;
    }

    code = read_link(folders->fs, node, &target);
    return code ? code : walk(folders, folder, target, true, ret);
}

errcode_t folders_find_path(const Folders *folders, const char *path, TreeNode *ret) {
    return walk(folders, ROOT_NODE, path, false, ret);
}

static void point_entry(struct ext2_dir_entry *entry, TreeNode node) {
    static const int types[16] = {
        [S_IFREG >> 12] = EXT2_FT_REG_FILE, [S_IFDIR >> 12] = EXT2_FT_DIR,    [S_IFLNK >> 12] = EXT2_FT_SYMLINK,
        [S_IFCHR >> 12] = EXT2_FT_CHRDEV,   [S_IFBLK >> 12] = EXT2_FT_BLKDEV, [S_IFIFO >> 12] = EXT2_FT_FIFO,
        [S_IFSOCK >> 12] = EXT2_FT_SOCK,
    };

    entry->inode = node.number;
    ext2fs_dirent_set_file_type(entry, types[node.type >> 12]);
}

static errcode_t replace_entry(ext2_file_t folder, Name *indexed, TreeNode node) {
    struct ext2_dir_entry entry;
    errcode_t code = read_at(folder, indexed->offset, &entry, EXT2_DIR_ENTRY_HEADER_LEN);

    if (code)
        return code;

    indexed->node = node;
    point_entry(&entry, node);
    return write_at(folder, indexed->offset, &entry, EXT2_DIR_ENTRY_HEADER_LEN);
}

/* A block's last entry reaches to the block's end. This cuts it to its own size if `needed` bytes then fit behind it,
 * and gives their place. Otherwise it gives the block's size. */
static unsigned make_room(uint8_t *block, unsigned block_size, unsigned needed) {
    struct ext2_dir_entry *last = (struct ext2_dir_entry *)block;
    unsigned offset = 0, used;

    while (offset + last->rec_len < block_size) {
        offset += last->rec_len;
        last = (struct ext2_dir_entry *)(block + offset);
    }

    used = last->inode != 0 ? EXT2_DIR_REC_LEN(ext2fs_dirent_name_len(last)) : 0;
    if (offset + used + needed > block_size)
        return block_size;

    last->rec_len = (uint16_t)used;
    return offset + used;
}

static errcode_t append_entry(ext2_file_t folder, const char *name, TreeNode node, uint32_t *ret_offset) {
    unsigned block_size = ext2fs_file_get_fs(folder)->blocksize, length = (unsigned)strlen(name), place;
    uint32_t block_offset = ext2fs_file_get_size(folder) - block_size;

    /* The struct has room for the longest name, so one at the block's end reaches beyond it. */
    _cleanup_free_ uint8_t *block = xcalloc(1, block_size + sizeof(struct ext2_dir_entry));
    errcode_t code = read_at(folder, block_offset, block, block_size);
    struct ext2_dir_entry *entry;

    if (code)
        return code;

    place = make_room(block, block_size, EXT2_DIR_REC_LEN(length));
    if (place == block_size) {
        memset(block, 0, block_size);
        block_offset += block_size;
        place = 0;
    }

    entry = (struct ext2_dir_entry *)(block + place);
    entry->rec_len = (uint16_t)(block_size - place);
    ext2fs_dirent_set_name_len(entry, (int)length);
    memcpy(entry->name, name, length);
    point_entry(entry, node);

    *ret_offset = block_offset + place;
    return write_at(folder, block_offset, block, block_size);
}

errcode_t folders_set_name(Folders *folders, TreeNode folder, const char *name, TreeNode node) {
    _cleanup_(ext2fs_file_closep) ext2_file_t file = NULL;
    Name *indexed = map_get(&folders->names, key_of(folder, name).hex);
    uint32_t offset;
    errcode_t code;

    code = ext2fs_file_open(folders->fs, folder.number, EXT2_FILE_WRITE, &file);
    if (code)
        return code;
    if (indexed)
        return replace_entry(file, indexed, node);

    code = append_entry(file, name, node, &offset);
    if (!code)
        index_name(folders, folder, name, node, offset);
    return code;
}

/* Each folder adds to its parent's links, and ext4 writes 1 for more than it can count. */
static errcode_t cap_link_count(ext2_filsys fs, TreeNode parent) {
    struct ext2_inode inode;
    errcode_t code = ext2fs_read_inode(fs, parent.number, &inode);

    /* It has just been raised, so 2 was 1. */
    if (code || (inode.i_links_count > 2 && inode.i_links_count <= EXT2_LINK_MAX))
        return code;

    inode.i_links_count = 1;
    return ext2fs_write_inode(fs, parent.number, &inode);
}

errcode_t folders_make(Folders *folders, TreeNode parent, const char *name, TreeNode *ret) {
    TreeNode folder = {.type = S_IFDIR};
    errcode_t code;

    code = ext2fs_new_inode(folders->fs, parent.number, S_IFDIR, NULL, &folder.number);
    if (!code)
        code = ext2fs_mkdir(folders->fs, parent.number, folder.number, NULL);
    if (!code)
        code = cap_link_count(folders->fs, parent);
    if (!code)
        code = folders_set_name(folders, parent, name, folder);
    if (code)
        return code;

    index_name(folders, folder, "..", parent, 0);
    *ret = folder;
    return 0;
}

/* The reverse of what a new folder does to its parent. */
static errcode_t lower_link_count(ext2_filsys fs, TreeNode parent) {
    struct ext2_inode inode;
    errcode_t code = ext2fs_read_inode(fs, parent.number, &inode);

    if (code || inode.i_links_count <= 2)
        return code;

    inode.i_links_count--;
    return ext2fs_write_inode(fs, parent.number, &inode);
}

errcode_t folders_unset_name(Folders *folders, TreeNode folder, const char *name) {
    _cleanup_free_ Name *indexed = map_remove(&folders->names, key_of(folder, name).hex);
    _cleanup_(ext2fs_file_closep) ext2_file_t file = NULL;
    TreeNode node = indexed->node;
    errcode_t code;

    code = ext2fs_file_open(folders->fs, folder.number, EXT2_FILE_WRITE, &file);
    if (!code)
        code = replace_entry(file, indexed, (TreeNode){0});
    if (code || node.type != S_IFDIR)
        return code;

    free(map_remove(&folders->names, key_of(node, "..").hex));
    return lower_link_count(folders->fs, folder);
}

static int add_to_list(struct ext2_dir_entry *entry, int offset, int block_size, char *block, void *names) {
    _cleanup_free_ char *name = xstrndup(entry->name, (size_t)ext2fs_dirent_name_len(entry));

    if (!streq(name, ".") && !streq(name, ".."))
        vector_push(names, TAKE_PTR(name));
    return 0;
}

errcode_t folders_list(const Folders *folders, TreeNode folder, Vector *names) {
    return ext2fs_dir_iterate(folders->fs, folder.number, 0, NULL, add_to_list, names);
}
