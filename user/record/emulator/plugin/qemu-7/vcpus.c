// SPDX-License-Identifier: GPL-2.0 OR MIT

#include <stdlib.h>

#include "record/emulator/plugin/qemu-7/internals.h"

struct vcpu {
	struct vcpu *next;
	struct qemu_cpu *cpu;
	unsigned int index;
};

/* Guarded by mmap_lock(). */
static struct vcpu *vcpus;

static void on_vcpu_start(uint64_t id, unsigned int index)
{
	struct vcpu *vcpu = malloc(sizeof(*vcpu));

	if (!vcpu)
		abort();
	mmap_lock();
	*vcpu = (struct vcpu){ vcpus, qemu_get_cpu((int)index), index };
	vcpus = vcpu;
	mmap_unlock();
}

static void on_vcpu_exit(uint64_t id, unsigned int index)
{
	struct vcpu **link = &vcpus, *gone;

	mmap_lock();
	while (*link && (*link)->index != index)
		link = &(*link)->next;
	gone = *link;
	if (gone)
		*link = gone->next;
	mmap_unlock();
	free(gone);
}

void vcpus_watch(uint64_t plugin_id)
{
	qemu_plugin_register_vcpu_init_cb(plugin_id, on_vcpu_start);
	qemu_plugin_register_vcpu_exit_cb(plugin_id, on_vcpu_exit);
}

void vcpus_forget_others(void)
{
	for (struct vcpu *vcpu = vcpus, *next; vcpu; vcpu = next) {
		next = vcpu->next;
		/* This calls on_vcpu_exit(). */
		if (vcpu->cpu != thread_cpu)
			qemu_plugin_vcpu_exit_hook(vcpu->cpu);
	}
}
