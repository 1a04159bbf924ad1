/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_RECORD_SOFTWARE_PRIVILEGES_H
#define SPT_RECORD_SOFTWARE_PRIVILEGES_H

#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "lib/base/util.h"

/* Unless its tracer has CAP_SYS_PTRACE, the kernel runs such a program without its privileges. */
static inline bool program_gains_privileges(const char *path)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct own[_LINUX_CAPABILITY_U32S_3];
	struct stat status;

	if ((!syscall(SYS_capget, &header, own) && own->effective & BIT(CAP_SYS_PTRACE)) ||
	    stat(path, &status) || !S_ISREG(status.st_mode))
		return false;
	return (status.st_mode & S_ISUID && status.st_uid != geteuid()) ||
	       (status.st_mode & S_ISGID && status.st_gid != getegid()) ||
	       getxattr(path, "security.capability", NULL, 0) > 0;
}

#endif
