// SPDX-License-Identifier: GPL-2.0
/* /dev/simple-pt */
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/security.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "core/config.h"
#include "core/freeze.h"
#include "core/trace.h"
#include "sideband/sideband.h"

/*
 * For mmap(), the file is divided into windows of 2^WINDOW_SHIFT bytes.  The first has the selected
 * CPU's ring, and window n + 1 has the ring of CPU n.
 */
#define WINDOW_SHIFT 40

/* The sizes of the structures' first versions; no caller has a smaller one. */
#define MIN_CAPS_SIZE	   offsetofend(struct simple_pt_caps, nominal_ratio)
#define MIN_CONFIG_SIZE	   offsetofend(struct simple_pt_config, mtc_freq)
#define MIN_STATUS_SIZE	   offsetofend(struct simple_pt_status, control)
#define MIN_READ_SIZE	   offsetofend(struct simple_pt_read, lost)
#define MIN_STATE_SIZE	   offsetofend(struct simple_pt_state, value)
#define MIN_REFUSAL_SIZE   offsetofend(struct simple_pt_refusal, reason)
#define MIN_WARNING_SIZE   offsetofend(struct simple_pt_warning, text)
#define MIN_CLOCK_SIZE	   offsetofend(struct simple_pt_clock, ns)
#define MIN_COMPONENT_SIZE offsetofend(struct simple_pt_component, problem)

struct spt_client {
	unsigned int cpu;
	struct mutex lock; /* protects the rest */
	bool pausing;
	struct simple_pt_refusal refusal;
};

/* Returns the size field of the caller's structure, or an error. */
static long get_size(const void __user *argument, size_t min_size)
{
	u64 size;

	if (get_user(size, (const u64 __user *)argument))
		return -EFAULT;
	if (size < min_size)
		return -EINVAL;
	return size > PAGE_SIZE ? -E2BIG : size;
}

/*
 * Copies as much of @reply as the caller's structure holds, and zeroes any excess.  Like every
 * structure of the interface, @reply begins with its size.
 */
static long put_reply(void __user *argument, void *reply, size_t known_size, size_t min_size)
{
	long size = get_size(argument, min_size);
	size_t common;

	if (size < 0)
		return size;
	common = min_t(size_t, size, known_size);
	*(u64 *)reply = common;
	if (copy_to_user(argument, reply, common) || clear_user(argument + common, size - common))
		return -EFAULT;
	return 0;
}

static long get_caps(struct simple_pt_caps __user *argument)
{
	const struct simple_pt_caps *known;
	struct simple_pt_caps caps;
	u64 cpu;

	if (get_user(cpu, &argument->cpu))
		return -EFAULT;
	known = spt_cpu_caps(cpu);
	if (!known)
		return -ENODEV;
	caps = *known;
	return put_reply(argument, &caps, sizeof(caps), MIN_CAPS_SIZE);
}

static long get_clock(struct simple_pt_clock __user *argument)
{
	struct simple_pt_clock clock = {};

	if (get_user(clock.cpu, &argument->cpu))
		return -EFAULT;
	if (!spt_cpu_caps(clock.cpu))
		return -ENODEV;
	if (!spt_hardware.read_clock)
		return -ENODATA;
	return spt_hardware.read_clock(clock.cpu, &clock) ?:
		       put_reply(argument, &clock, sizeof(clock), MIN_CLOCK_SIZE);
}

static noinline_for_stack long get_component(struct simple_pt_component __user *argument)
{
	struct simple_pt_component component;
	u64 index;

	if (get_user(index, &argument->index))
		return -EFAULT;
	if (!spt_hardware.describe || spt_hardware.describe(index, &component))
		return -ENOENT;
	component.index = index;
	return put_reply(argument, &component, sizeof(component), MIN_COMPONENT_SIZE);
}

static long get_config(struct simple_pt_config __user *argument)
{
	struct simple_pt_config *config = kmalloc(sizeof(*config), GFP_KERNEL);
	long error;

	if (!config)
		return -ENOMEM;
	spt_trace_get_config(config);
	error = put_reply(argument, config, sizeof(*config), MIN_CONFIG_SIZE);
	kfree(config);
	return error;
}

static long get_state(struct simple_pt_state __user *argument)
{
	struct simple_pt_state state;

	spt_paths_flush();
	spt_trace_get_state(&state);
	local_irq_disable();
	state.now = get_cycles();
	state.now_monotonic_ns = ktime_get_ns();
	local_irq_enable();
	return put_reply(argument, &state, sizeof(state), MIN_STATE_SIZE);
}

static long read_ring(struct file *file, struct simple_pt_read __user *argument)
{
	long size = get_size(argument, MIN_READ_SIZE);
	struct simple_pt_read read;
	int error;

	if (size < 0)
		return size;
	error = copy_struct_from_user(&read, sizeof(read), argument, size) ?:
			spt_trace_read(file, &read);
	return error ?: put_reply(argument, &read, sizeof(read), MIN_READ_SIZE);
}

static void describe_ring(const struct spt_ring *ring, struct simple_pt_status *status)
{
	const struct spt_buffer *buffer = ring->buffer;
	u64 written = READ_ONCE(buffer->written);

	status->flags |= (written >= buffer->size ? SIMPLE_PT_STATUS_WRAPPED : 0) |
			 (buffer->laps_unknown ? SIMPLE_PT_STATUS_LAPS_UNKNOWN : 0) |
			 (ring->halted ? SIMPLE_PT_STATUS_HALTED : 0);
	status->buffer_size = buffer->size;
	status->offset = written % buffer->size;
	status->written = written;
	status->lost = ring->spill ? READ_ONCE(ring->spill->written) :
				     written - min(written, buffer->size);
	status->interruptions = ring->interruptions;
	status->errors = ring->errors;
	status->control = ring->control;
	status->overflows = ring->overflows;
}

static int read_status(u64 cpu, struct simple_pt_status *status)
{
	struct spt_ring *ring;
	struct spt_view view;

	spt_trace_view(&view);
	*status = (struct simple_pt_status){
		.cpu = cpu,
		.flags = view.flags,
		.mmap_offset = (cpu + 1) << WINDOW_SHIFT,
	};
	ring = spt_rings_find(view.rings, cpu);
	if (ring)
		describe_ring(ring, status);
	spt_rings_put(view.rings);
	return ring ? 0 : -ENODEV;
}

static long get_status(struct simple_pt_status __user *argument)
{
	struct simple_pt_status status;
	u64 cpu;

	if (get_user(cpu, &argument->cpu))
		return -EFAULT;
	return read_status(cpu, &status) ?:
		       put_reply(argument, &status, sizeof(status), MIN_STATUS_SIZE);
}

static long get_refusal(struct spt_client *client, struct simple_pt_refusal __user *argument)
{
	struct simple_pt_refusal refusal;

	mutex_lock(&client->lock);
	refusal = client->refusal;
	mutex_unlock(&client->lock);
	return put_reply(argument, &refusal, sizeof(refusal), MIN_REFUSAL_SIZE);
}

static long get_warning(struct simple_pt_warning __user *argument)
{
	struct simple_pt_warning warning = {};

	if (get_user(warning.index, &argument->index))
		return -EFAULT;
	return spt_trace_get_warning(&warning) ?:
		       put_reply(argument, &warning, sizeof(warning), MIN_WARNING_SIZE);
}

static long configure(struct file *file, const void __user *argument, struct simple_pt_refusal *why)
{
	long size = get_size(argument, MIN_CONFIG_SIZE);
	struct simple_pt_config *config;
	int error;

	if (size < 0)
		return spt_refuse(why, size, "the configuration's size is wrong or unreadable");
	config = kmalloc(sizeof(*config), GFP_KERNEL);
	if (!config)
		return spt_refuse(why, -ENOMEM, "no memory for the configuration");

	error = copy_struct_from_user(config, sizeof(*config), argument, size);
	if (error == -E2BIG)
		spt_refuse(why, error, "the configuration needs a newer module");
	else if (error)
		spt_refuse(why, error, "the configuration is unreadable");
	else
		error = spt_trace_configure(config->flags & SIMPLE_PT_DETACHED ? SPT_KNOBS : file,
					    config, why);
	kfree(config);
	return error;
}

static void set_pausing(struct spt_client *client, bool pausing)
{
	mutex_lock(&client->lock);
	if (pausing && !client->pausing)
		spt_pause();
	else if (!pausing && client->pausing)
		spt_resume();
	client->pausing = pausing;
	mutex_unlock(&client->lock);
}

static long change_trace(struct file *file, unsigned int request, unsigned long value,
			 struct simple_pt_refusal *why)
{
	bool takes_owner = request == SIMPLE_PT_START || request == SIMPLE_PT_STOP;
	const struct file *owner = value ? SPT_KNOBS : file;

	/* Lockdown may have begun since the device was opened. */
	if (request != SIMPLE_PT_STOP && security_locked_down(LOCKDOWN_PERF))
		return spt_refuse(why, -EPERM, "the kernel is locked down");
	if (request == SIMPLE_PT_CONFIGURE)
		return configure(file, (void __user *)value, why);
	if (value && !(takes_owner && value == SIMPLE_PT_DETACHED))
		return spt_refuse(why, -EINVAL, "the request's argument is unknown");

	switch (request) {
	case SIMPLE_PT_START:
		return spt_trace_start(owner, why);
	case SIMPLE_PT_STOP:
		return spt_trace_stop(owner, why);
	case SIMPLE_PT_FREEZE:
		return spt_trace_freeze(why);
	case SIMPLE_PT_REARM:
		return spt_trace_rearm(file, why);
	default:
		set_pausing(file->private_data, request == SIMPLE_PT_PAUSE);
		return 0;
	}
}

/* Makes a request that changes the trace, and keeps any error text for SIMPLE_PT_GET_REFUSAL. */
static long control(struct file *file, unsigned int request, unsigned long value)
{
	struct spt_client *client = file->private_data;
	struct simple_pt_refusal why = {};
	long error = change_trace(file, request, value, &why);

	mutex_lock(&client->lock);
	client->refusal = why;
	mutex_unlock(&client->lock);
	return error;
}

static long select_cpu(struct spt_client *client, unsigned long cpu)
{
	if (cpu >= nr_cpu_ids || !cpu_online(cpu))
		return -EINVAL;
	WRITE_ONCE(client->cpu, cpu);
	return 0;
}

static long get_global_id(unsigned long tid)
{
	pid_t id;

	rcu_read_lock();
	id = tid > PID_MAX_LIMIT ? 0 : pid_nr(find_vpid(tid));
	rcu_read_unlock();
	return id ?: -ESRCH;
}

/* A ring is smaller than 2 GiB, so its size and offset fit in 32 bits. */
static long get_size_or_offset(struct spt_client *client, unsigned int request, u32 __user *answer)
{
	struct simple_pt_status status;
	int error = read_status(READ_ONCE(client->cpu), &status);

	if (error)
		return error;
	if (request == SIMPLE_PT_GET_SIZE)
		return put_user(status.buffer_size, answer);
	if (status.flags & SIMPLE_PT_STATUS_RUNNING)
		return -EIO;
	return put_user(status.offset, answer);
}

static long spt_ioctl(struct file *file, unsigned int request, unsigned long value)
{
	struct spt_client *client = file->private_data;
	void __user *argument = (void __user *)value;

	switch (request) {
	case SIMPLE_PT_SET_CPU:
		return select_cpu(client, value);
	case SIMPLE_PT_GET_SIZE:
	case SIMPLE_PT_GET_OFFSET:
		return get_size_or_offset(client, request, argument);
	case SIMPLE_PT_GET_CAPS:
		return get_caps(argument);
	case SIMPLE_PT_GET_CLOCK:
		return get_clock(argument);
	case SIMPLE_PT_GET_COMPONENT:
		return get_component(argument);
	case SIMPLE_PT_GET_CONFIG:
		return get_config(argument);
	case SIMPLE_PT_GET_STATUS:
		return get_status(argument);
	case SIMPLE_PT_GET_STATE:
		return get_state(argument);
	case SIMPLE_PT_READ:
		return read_ring(file, argument);
	case SIMPLE_PT_TAKE_FILE:
		return value ? -EINVAL : spt_files_take();
	case SIMPLE_PT_GET_GLOBAL_ID:
		return get_global_id(value);
	case SIMPLE_PT_GET_LOCAL_ID:
		return spt_ids_translate(value);
	case SIMPLE_PT_GET_REFUSAL:
		return get_refusal(client, argument);
	case SIMPLE_PT_GET_WARNING:
		return get_warning(argument);
	case SIMPLE_PT_CONFIGURE:
	case SIMPLE_PT_START:
	case SIMPLE_PT_STOP:
	case SIMPLE_PT_PAUSE:
	case SIMPLE_PT_RESUME:
	case SIMPLE_PT_FREEZE:
	case SIMPLE_PT_REARM:
		return control(file, request, value);
	default:
		return -ENOTTY;
	}
}

static __poll_t spt_poll(struct file *file, poll_table *table)
{
	struct spt_view view;
	__poll_t events = 0;
	unsigned int cpu;

	spt_stream_wait(file, table);
	spt_trace_view(&view);
	if (view.flags & SIMPLE_PT_STATUS_FROZEN)
		events |= EPOLLPRI;
	for_each_possible_cpu(cpu) {
		const struct spt_ring *ring = spt_rings_find(view.rings, cpu);

		if (ring && spt_stream_needs_reader(ring))
			events |= EPOLLIN | EPOLLRDNORM;
	}
	spt_rings_put(view.rings);
	return events;
}

/* A mapping keeps the file open, and so keeps the module loaded. */
static int spt_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct spt_client *client = file->private_data;
	unsigned long window = vma->vm_pgoff >> (WINDOW_SHIFT - PAGE_SHIFT);
	struct spt_ring *ring;
	struct spt_view view;
	int error;

	if ((vma->vm_flags & VM_WRITE) || security_locked_down(LOCKDOWN_PERF))
		return -EPERM;
	if (vma->vm_pgoff % BIT(WINDOW_SHIFT - PAGE_SHIFT))
		return -EINVAL;
	/* Without VM_MAYWRITE, neither mprotect() nor a debugger can write later. */
	vm_flags_mod(vma, VM_DONTEXPAND | VM_DONTDUMP, VM_MAYWRITE);

	spt_trace_view(&view);
	ring = spt_rings_find(view.rings, window ? window - 1 : READ_ONCE(client->cpu));
	if (!ring)
		error = -ENODEV;
	else if (vma->vm_end - vma->vm_start > ring->buffer->size)
		error = -EINVAL;
	else
		error = spt_buffer_map(ring->buffer, vma);
	spt_rings_put(view.rings);
	return error;
}

static int spt_open(struct inode *inode, struct file *file)
{
	struct spt_client *client;
	int error = spt_check_access();

	if (error)
		return error;
	client = kzalloc(sizeof(*client), GFP_KERNEL);
	if (!client)
		return -ENOMEM;
	mutex_init(&client->lock);
	file->private_data = client;
	return 0;
}

static int spt_release(struct inode *inode, struct file *file)
{
	spt_trace_release(file);
	set_pausing(file->private_data, false);
	kfree(file->private_data);
	return 0;
}

static const struct file_operations spt_operations = {
	.owner = THIS_MODULE,
	.open = spt_open,
	.release = spt_release,
	.unlocked_ioctl = spt_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.poll = spt_poll,
	.mmap = spt_mmap,
	.llseek = noop_llseek,
};

static struct miscdevice spt_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "simple-pt",
	.fops = &spt_operations,
	.mode = 0600,
};

int spt_device_init(void)
{
	return misc_register(&spt_device);
}

void spt_device_exit(void)
{
	misc_deregister(&spt_device);
}
