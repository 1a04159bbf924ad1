// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "lib/protocol/pt/packet.h"

#define CORE (PT_BDM70 | PT_SKD022)

/* These only accept what would otherwise be an error, so an unknown processor gets them. */
#define HARMLESS (PT_BDM70 | PT_SKD010 | PT_APL11 | PT_APL12)

/* SKL168 drops a CYC before a PSB. It needs no flag: cycles are never calibrated across one. */
static const struct {
	u8 family;
	u8 models[16];
	u32 errata;
} processors[] = {
	/* Broadwell */
	{ 6, { 0x3d, 0x47, 0x4f, 0x56 }, PT_BDM64 | PT_BDM70 },
	/* Skylake, Kaby Lake and Comet Lake */
	{ 6, { 0x4e, 0x5e, 0x8e, 0x9e, 0xa5, 0xa6 }, CORE | PT_SKD007 | PT_SKD010 | PT_SKL014 },
	/* Cannon Lake to Rocket Lake */
	{ 6, { 0x66, 0x7d, 0x7e, 0x8c, 0x8d, 0xa7, 0xa8 }, CORE | PT_SKL014 },
	/* Skylake and Ice Lake servers */
	{ 6, { 0x55, 0x6a, 0x6c }, CORE | PT_SKL014 | PT_SKZ84 },
	/* Servers from Sapphire Rapids on */
	{ 6, { 0x8f, 0xad, 0xae, 0xcf }, CORE | PT_SKZ84 },
	{ 19, { 0x01 }, CORE | PT_SKZ84 },
	/* Hybrids from Alder Lake on */
	{ 6,
	  { 0x97, 0x9a, 0xaa, 0xac, 0xb5, 0xb7, 0xba, 0xbd, 0xbf, 0xc5, 0xc6, 0xcc, 0xd5 },
	  CORE | PT_APL11 },
	{ 18, { 0x01, 0x03 }, CORE | PT_APL11 },
	/* Goldmont */
	{ 6, { 0x5c, 0x5f }, PT_APL11 | PT_APL12 },
	/* Later Atoms */
	{ 6, { 0x7a, 0x86, 0x96, 0x9c, 0xaf, 0xb6, 0xdd }, PT_APL11 },
};

u32 pt_errata(const struct pt_settings *stream)
{
	if (!stream->model || stream->model > 0xff)
		return HARMLESS;
	for (size_t i = 0; i < ARRAY_SIZE(processors); i++)
		if (processors[i].family == stream->family &&
		    memchr(processors[i].models, (int)stream->model, sizeof(processors[i].models)))
			return processors[i].errata;
	return HARMLESS;
}
