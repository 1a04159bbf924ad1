// SPDX-License-Identifier: GPL-2.0
/*
 * Keeps a reference to each file that a traced task maps, until the recorder takes it.  A short
 * process may have ended before the recorder reads its event, and its program may have been deleted
 * or its container removed by then.
 */
#include <linux/file.h>
#include <linux/hash.h>

#include "sideband/sideband.h"

#define MAX_HELD  256
#define SEEN_BITS 10

static struct file *held[MAX_HELD];
/* A cache of the files that have been held.  Most are mapped often, and need to be held once. */
static u64 seen[1 << SEEN_BITS];
static bool holding;

void spt_files_start(const struct simple_pt_config *config)
{
	memset(seen, 0, sizeof(seen));
	holding = (config->flags & SIMPLE_PT_HOLD_FILES) && capable(CAP_SYS_ADMIN);
}

/* The caller has a reference to @file.  Context: any. */
void spt_files_hold(struct file *file)
{
	const struct inode *inode = file_user_inode(file);
	struct timespec64 mtime = inode_get_mtime(inode);
	u64 identity = (inode->i_ino * GOLDEN_RATIO_64 + inode->i_sb->s_dev) * GOLDEN_RATIO_64 +
		       timespec64_to_ns(&mtime);
	u64 *mark = &seen[hash_64(identity, SEEN_BITS)];
	unsigned int i;

	if (!holding || !S_ISREG(inode->i_mode) || READ_ONCE(*mark) == identity)
		return;
	get_file(file);
	for (i = 0; i < MAX_HELD; i++) {
		if (!cmpxchg(&held[i], NULL, file)) {
			WRITE_ONCE(*mark, identity);
			return;
		}
	}
	/* The caller's reference remains, so this frees nothing and is safe in any context. */
	fput(file);
}

static struct file *next_held(void)
{
	struct file *file = NULL;
	unsigned int i;

	for (i = 0; !file && i < MAX_HELD; i++) {
		if (READ_ONCE(held[i]))
			file = xchg(&held[i], NULL);
	}
	return file;
}

static int open_held(const struct path *path)
{
	int error = path_permission(path, MAY_READ), fd;
	struct file *file;

	if (error)
		return error;
	file = dentry_open(path, O_RDONLY | O_LARGEFILE | O_NONBLOCK, current_cred());
	if (IS_ERR(file))
		return PTR_ERR(file);
	fd = get_unused_fd_flags(O_CLOEXEC);
	if (fd < 0)
		fput(file);
	else
		fd_install(fd, file);
	return fd;
}

/*
 * This bypasses the permissions of directories, as /proc/PID/map_files does, so it needs
 * CAP_SYS_ADMIN.
 */
int spt_files_take(void)
{
	struct file *file;
	int fd = -ENOENT;

	if (!capable(CAP_SYS_ADMIN))
		return -EPERM;
	while (fd < 0 && (file = next_held())) {
		fd = open_held(file_user_path(file));
		fput(file);
	}
	return fd;
}

/* No call of spt_files_hold() may be running, or come later. */
void spt_files_stop(void)
{
	struct file *file;

	while ((file = next_held()))
		fput(file);
}
