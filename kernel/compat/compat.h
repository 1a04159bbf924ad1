/* SPDX-License-Identifier: GPL-2.0 */
/* The current kernel's interfaces, for kernels that lack them.  See probes.c. */
#ifndef SPT_COMPAT_H
#define SPT_COMPAT_H

#include <linux/base64.h>
#include <linux/cgroup.h>
#include <linux/fs.h>
#include <linux/kprobes.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/uprobes.h>

#include "compat/features.h"

#ifndef HAVE_VM_FLAGS_MOD
static inline void vm_flags_mod(struct vm_area_struct *vma, vm_flags_t set, vm_flags_t clear)
{
	vma->vm_flags = (vma->vm_flags | set) & ~clear;
}
#endif

#ifndef HAVE_FILE_USER_PATH
static inline const struct path *file_user_path(struct file *file)
{
	return &file->f_path;
}
#endif

#ifndef HAVE_FILE_USER_INODE
static inline const struct inode *file_user_inode(struct file *file)
{
	return file_inode(file);
}
#endif

/* Newer kernels identify a uprobe by a handle, and older ones by its inode and offset. */
#ifdef HAVE_UPROBE_HANDLES
#define UPROBE_FILTER_PARAMETERS(self, mm) struct uprobe_consumer *self, struct mm_struct *mm
#else
#define UPROBE_FILTER_PARAMETERS(self, mm) \
	struct uprobe_consumer *self, enum uprobe_filter_ctx context, struct mm_struct *mm
#endif

#ifdef HAVE_UPROBE_SESSIONS
#define UPROBE_ENTRY_PARAMETERS(self) \
	struct uprobe_consumer *self, struct pt_regs *regs, __u64 *data
#define UPROBE_RETURN_PARAMETERS(self) \
	struct uprobe_consumer *self, unsigned long function, struct pt_regs *regs, __u64 *data
#else
#define UPROBE_ENTRY_PARAMETERS(self) struct uprobe_consumer *self, struct pt_regs *regs
#define UPROBE_RETURN_PARAMETERS(self) \
	struct uprobe_consumer *self, unsigned long function, struct pt_regs *regs
#endif

static inline struct uprobe *uprobe_attach(struct inode *inode, loff_t offset,
					   struct uprobe_consumer *consumer)
{
#ifdef HAVE_UPROBE_HANDLES
	return uprobe_register(inode, offset, 0, consumer);
#else
	return ERR_PTR(uprobe_register(inode, offset, consumer));
#endif
}

static inline void uprobe_detach(struct uprobe *uprobe, struct inode *inode, loff_t offset,
				 struct uprobe_consumer *consumer)
{
#ifdef HAVE_UPROBE_HANDLES
	uprobe_unregister_nosync(uprobe, consumer);
	uprobe_unregister_sync();
#else
	uprobe_unregister(inode, offset, consumer);
#endif
}

static inline const void *module_text(const struct module *module, bool init, size_t *size)
{
#ifdef HAVE_MODULE_MEMORY
	const struct module_memory *text = &module->mem[init ? MOD_INIT_TEXT : MOD_TEXT];

	*size = text->size;
#else
	const struct module_layout *text = init ? &module->init_layout : &module->core_layout;

	*size = text->text_size;
#endif
	return text->base;
}

/* The members of struct module that span its read-only data; in older kernels, its text too. */
#ifdef HAVE_MODULE_MEMORY
#define rodata_base mem[MOD_RODATA].base
#define rodata_size mem[MOD_RODATA].size
#else
#define rodata_base core_layout.base
#define rodata_size core_layout.ro_size
#endif

#ifndef CONFIG_CGROUPS
#define cgroup_get_from_id(id) ((void)(id), NULL)
#define cgroup_put(cgroup)     ((void)(cgroup))
#endif

#ifndef HAVE_SYSTEM_DFL_WQ
#define system_dfl_wq system_unbound_wq
#endif

#ifdef HAVE_EXIT_GROUP_DEAD
#define EXIT_PROBE_PARAMETERS(task) void *unused, struct task_struct *task, bool group_dead
#else
#define EXIT_PROBE_PARAMETERS(task) void *unused, struct task_struct *task
#endif

#ifdef HAVE_U64_CLONE_FLAGS
#define clone_flags_t u64
#else
#define clone_flags_t unsigned long
#endif

/* Whether the kernel has control-flow integrity, whose option has had two names. */
#define CHECKS_CALL_TYPES (IS_ENABLED(CONFIG_CFI) || IS_ENABLED(CONFIG_CFI_CLANG))

#ifndef HAVE_BASE64_VARIANTS
#define base64_encode(bytes, size, text, ...) base64_encode(bytes, size, text)
#endif

#ifdef HAVE_CPUID_API
#include <asm/cpuid/api.h>
#endif

#if defined(CONFIG_X86) && !defined(HAVE_RDMSRQ)
#define rdmsrq	    rdmsrl
#define rdmsrq_safe rdmsrl_safe
#define wrmsrq	    wrmsrl
#define wrmsrq_safe wrmsrl_safe
#endif

/* See entry-probes.c. */
#if defined(CONFIG_RISCV) && defined(CONFIG_DYNAMIC_FTRACE_WITH_ARGS) && \
	!defined(CONFIG_KPROBES_ON_FTRACE)
#define KPROBES_AT_ENTRY 0

int spt_register_kprobe(struct kprobe *kprobe);
void spt_unregister_kprobes(struct kprobe **kprobes, int count);

#ifndef SPT_REAL_KPROBES
#define register_kprobe		 spt_register_kprobe
#define unregister_kprobes	 spt_unregister_kprobes
#define unregister_kprobe(probe) spt_unregister_kprobes(&(struct kprobe *){ probe }, 1)
#endif
#else
#define KPROBES_AT_ENTRY 1
#endif

#ifndef HAVE_INODE_GET_MTIME
static inline struct timespec64 inode_get_mtime(const struct inode *inode)
{
	return inode->i_mtime;
}
#endif

#endif
