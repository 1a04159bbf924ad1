/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The longest stretches with interrupts off, as text or JSON. */
#ifndef SPT_TOOLS_VIEWS_IRQS_OFF_H
#define SPT_TOOLS_VIEWS_IRQS_OFF_H

#include "tools/analysis/irqs-off.h"
#include "tools/views/figures.h"

/* For a timeline that has run. Shows the first @top sites. */
void show_irqs_off(struct irqs_off *irqs, enum unit unit, u64 top, bool json);

#endif
