/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The interface of /dev/simple-pt.  Documentation/module.md explains how it is used.
 *
 * Every structure begins with its size, which the caller fills in, and grows only at its end.
 * A field's zero always means "as before this field existed".  So the module takes a shorter
 * structure as if it were padded with zeros, and a longer one as long as the excess is zero
 * (E2BIG otherwise).  When it answers, it zeroes what it does not know and sets @size to the
 * number of bytes that it does.  Unknown flags are refused with EINVAL.
 */
#ifndef SIMPLE_PT_H
#define SIMPLE_PT_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define SIMPLE_PT_DEVICE "/dev/simple-pt"

/* simple-pt's requests.  They concern the descriptor's selected CPU, at first CPU 0. */
#define SIMPLE_PT_SET_CPU    9901 /* the CPU, by value; EINVAL if it is offline */
#define SIMPLE_PT_GET_SIZE   9902 /* int *: the size of the ring in bytes */
#define SIMPLE_PT_GET_OFFSET 9903 /* unsigned *: where the next byte goes; EIO while tracing */

/* These numbers encode no size, so that they stay the same when a structure grows. */
#define SIMPLE_PT_IOC_TYPE    0xbb
#define SIMPLE_PT_GET_CAPS    _IO(SIMPLE_PT_IOC_TYPE, 1) /* struct simple_pt_caps * */
#define SIMPLE_PT_CONFIGURE   _IO(SIMPLE_PT_IOC_TYPE, 2) /* const struct simple_pt_config * */
#define SIMPLE_PT_GET_CONFIG  _IO(SIMPLE_PT_IOC_TYPE, 3) /* struct simple_pt_config * */
#define SIMPLE_PT_START	      _IO(SIMPLE_PT_IOC_TYPE, 4) /* 0 */
#define SIMPLE_PT_STOP	      _IO(SIMPLE_PT_IOC_TYPE, 5) /* 0 */
#define SIMPLE_PT_GET_STATUS  _IO(SIMPLE_PT_IOC_TYPE, 6) /* struct simple_pt_status * */
#define SIMPLE_PT_GET_REFUSAL _IO(SIMPLE_PT_IOC_TYPE, 7) /* struct simple_pt_refusal * */

/* simple_pt_caps.protocol */
#define SIMPLE_PT_PROTOCOL_INTEL_PT 1

/* simple_pt_caps.features: what the hardware has, whether or not this module can use it. */
#define SIMPLE_PT_HAS_CR3_FILTER       (1ULL << 0)
#define SIMPLE_PT_HAS_CYC	       (1ULL << 1)
#define SIMPLE_PT_HAS_IP_FILTER	       (1ULL << 2)
#define SIMPLE_PT_HAS_MTC	       (1ULL << 3)
#define SIMPLE_PT_HAS_PTWRITE	       (1ULL << 4)
#define SIMPLE_PT_HAS_POWER_EVENTS     (1ULL << 5)
#define SIMPLE_PT_HAS_PSB_PMI_PRESERVE (1ULL << 6)
#define SIMPLE_PT_HAS_EVENT_TRACE      (1ULL << 7)
#define SIMPLE_PT_HAS_TNT_DISABLE      (1ULL << 8)
#define SIMPLE_PT_HAS_SINGLE_RANGE     (1ULL << 9)
#define SIMPLE_PT_HAS_LINEAR_IP	       (1ULL << 10)

/**
 * struct simple_pt_caps - what one CPU can do; ENODEV if it has not been online, or cannot trace
 * @size: of this structure
 * @cpu: in: the CPU to describe
 * @protocol: SIMPLE_PT_PROTOCOL_*
 * @features: SIMPLE_PT_HAS_*
 * @config_flags: the bits of simple_pt_config.flags that this module accepts for this CPU
 * @max_buffer_size: the largest ring, in bytes
 * @max_regions: how many physically contiguous pieces a ring may consist of
 * @address_ranges: the number of address filters
 * @mtc_freqs: bit n is set if n is a legal hardware value for the MTC period
 * @cyc_thresholds: likewise for the CYC threshold
 * @psb_freqs: likewise for the distance between PSBs
 * @family: of the CPU; decoders choose errata by it and the next two
 * @model: of the CPU
 * @stepping: of the CPU
 * @clock_hz: the rate of the clock in the trace's timestamps; 0 if unknown
 * @tsc_ratio_numerator: TSC ticks for each @tsc_ratio_denominator crystal ticks; 0 if unknown
 * @tsc_ratio_denominator: see above
 * @nominal_ratio: the highest non-turbo core-to-bus ratio; 0 if unknown
 */
struct simple_pt_caps {
	__u64 size;
	__u64 cpu;
	__u64 protocol;
	__u64 features;
	__u64 config_flags;
	__u64 max_buffer_size;
	__u64 max_regions;
	__u64 address_ranges;
	__u64 mtc_freqs;
	__u64 cyc_thresholds;
	__u64 psb_freqs;
	__u64 family;
	__u64 model;
	__u64 stepping;
	__u64 clock_hz;
	__u64 tsc_ratio_numerator;
	__u64 tsc_ratio_denominator;
	__u64 nominal_ratio;
};

/* simple_pt_config.flags */
#define SIMPLE_PT_USER		     (1ULL << 0) /* trace user space */
#define SIMPLE_PT_KERNEL	     (1ULL << 1) /* trace the kernel */
#define SIMPLE_PT_TIMESTAMPS	     (1ULL << 2) /* full timestamps: TSC packets */
#define SIMPLE_PT_NO_RET_COMPRESSION (1ULL << 3) /* every return gives its target */
#define SIMPLE_PT_APPEND	     (1ULL << 4) /* a start does not empty the rings */
#define SIMPLE_PT_FROM_EXEC	     (1ULL << 5) /* follow @pid only from its next exec */

/**
 * struct simple_pt_config - a whole configuration, which is accepted or refused as one
 * @size: of this structure
 * @flags: see above
 * @buffer_size: bytes in each CPU's ring; rounded up to what the hardware can address
 * @pid: a process to follow, with its threads and the children it creates; 0 traces everything
 * @mtc_freq: the hardware's value for the MTC period plus one; 0 turns MTC packets off
 * @cyc_thresh: the hardware's value for the CYC threshold plus one; 0 turns CYC packets off
 */
struct simple_pt_config {
	__u64 size;
	__u64 flags;
	__u64 buffer_size;
	__u64 pid;
	__u64 mtc_freq;
	__u64 cyc_thresh;
};

/* simple_pt_status.flags; more may be added, and readers ignore those they do not know. */
#define SIMPLE_PT_STATUS_RUNNING      (1ULL << 0) /* started; the numbers may lag behind */
#define SIMPLE_PT_STATUS_KNOBS	      (1ULL << 1) /* this is the knobs' trace */
#define SIMPLE_PT_STATUS_WRAPPED      (1ULL << 2) /* the ring is full, oldest byte at @offset */
#define SIMPLE_PT_STATUS_LAPS_UNKNOWN (1ULL << 3) /* @written and @lost may be whole laps short */

/**
 * struct simple_pt_status - the state of one CPU's ring; ENODEV if the CPU has none
 * @size: of this structure
 * @cpu: in: the CPU; it may have gone offline since it traced
 * @flags: see above
 * @buffer_size: bytes in the ring
 * @mmap_offset: the file offset at which to map this ring, whichever CPU is selected
 * @offset: where in the ring the next byte goes
 * @written: bytes that the hardware has produced since the ring was last emptied
 * @lost: how many of them have been overwritten
 * @interruptions: times that trace is missing because another user had the hardware
 * @errors: times that trace is missing because the hardware reported an error
 * @control: the control register that the latest trace was made with: IA32_RTIT_CTL
 */
struct simple_pt_status {
	__u64 size;
	__u64 cpu;
	__u64 flags;
	__u64 buffer_size;
	__u64 mmap_offset;
	__u64 offset;
	__u64 written;
	__u64 lost;
	__u64 interruptions;
	__u64 errors;
	__u64 control;
};

/**
 * struct simple_pt_refusal - why this descriptor's latest configure, start or stop failed
 * @size: of this structure
 * @reason: English for people to read, ending in a NUL; empty if the request succeeded
 */
struct simple_pt_refusal {
	__u64 size;
	char reason[248];
};

#endif
