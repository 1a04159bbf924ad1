/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Where QEMU and the plugin are, and whether they work together. */
#ifndef SPT_RECORD_EMULATOR_INSTALLATION_H
#define SPT_RECORD_EMULATOR_INSTALLATION_H

#include "record/emulator/channel.h"

struct installation {
	char qemu[PATH_MAX];
	char plugin[PATH_MAX];
};

/* Both return NULL, or an allocated message that gives the problem and its remedy. */
char *installation_find(struct installation *installation, const char *arch);
char *installation_try(const struct installation *installation);

/* Tells @channel how to start that QEMU. */
void installation_use(const struct installation *installation, struct channel *channel);

#endif
