/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef RIG_PT_MARK_H
#define RIG_PT_MARK_H

/* Asking CPUID for this leaf puts a mark in the model's log. The subleaf is its number. */
#define MARK_LEAF 0x4fff5054

#endif
