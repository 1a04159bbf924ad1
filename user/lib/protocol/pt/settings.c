// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "lib/base/text.h"
#include "lib/protocol/pt/settings.h"

#define MAX_MTC_FREQ 15
#define MAX_RATIO    255

const char *pt_settings_apply(struct pt_settings *settings, const char *name, const char *value)
{
	u64 numbers[3] = {};

	if (!strcmp(name, "cpu-model")) {
		if (!parse_list(value, "/", 0, 0xff, 2, 3, numbers) || !numbers[0])
			return "FAMILY/MODEL/STEPPING, such as 6/85/4";
		settings->family = numbers[0];
		settings->model = numbers[1];
		settings->stepping = numbers[2];
	} else if (!strcmp(name, "mtc-freq")) {
		if (!parse_u64(value, 0, numbers) || numbers[0] > MAX_MTC_FREQ)
			return "the hardware's value, from 0 to 15";
		settings->mtc_freq = (s64)numbers[0];
	} else if (!strcmp(name, "tsc-ratio")) {
		if (!parse_list(value, "/", 0, U32_MAX, 2, 2, numbers) || !numbers[0] ||
		    !numbers[1])
			return "EBX/EAX, such as 308/2";
		settings->tsc_ratio_ebx = numbers[0];
		settings->tsc_ratio_eax = numbers[1];
	} else {
		if (!parse_u64(value, 0, numbers) || !numbers[0] || numbers[0] > MAX_RATIO)
			return "units of 100 MHz, from 1 to 255";
		settings->nom_freq = numbers[0];
	}
	return NULL;
}
