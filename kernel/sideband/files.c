// SPDX-License-Identifier: GPL-2.0
/*
 * Holds on to the files that traced tasks map, until the recorder takes them.  A short process may
 * be over before the recorder hears of it, with its program deleted or its container gone.
 */
#include <linux/file.h>
#include <linux/hash.h>

#include "sideband/sideband.h"

#define MAX_HELD  256
#define SEEN_BITS 10

static struct file *held[MAX_HELD];
/* Most files are mapped again and again, and need to be taken just once. */
static u64 seen[1 << SEEN_BITS];
static bool holding;

void spt_files_start(const struct simple_pt_config *config)
{
	memset(seen, 0, sizeof(seen));
	holding = (config->flags & SIMPLE_PT_HOLD_FILES) && capable(CAP_SYS_ADMIN);
}

/* The caller has a reference to @file.  Any context, since a kprobe may count as an NMI. */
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
	/* This only counts down: it is not the last. */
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

/* Like /proc/PID/map_files, this passes by the permissions of folders, so it takes as much. */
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

/* No call of spt_files_hold() is under way. */
void spt_files_stop(void)
{
	struct file *file;

	while ((file = next_held()))
		fput(file);
}
