// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The oracle and the benchmark's peer: decodes one stream of an emulator's capture with OpenCSD.
 * spt's own code only says which files were mapped where at the end.
 *
 *   opencsd-decode CAPTURE STREAM           each instruction's address
 *   opencsd-decode --count CAPTURE STREAM   their number
 *
 * Exits with 1 if OpenCSD met an error, or an address without code.
 */
#include <opencsd/c_api/opencsd_c_api.h>
#include <string.h>

#include "console/output.h"
#include "lib/base/message.h"
#include "lib/trace/trace.h"
#include "record/emulator/etm-encoder.h"

#define INSTRUCTION_SIZE 4

static bool only_counts;
static u64 total, errors;

/* OpenCSD's C interface never frees the object that it wraps a callback in. */
int __lsan_is_turned_off(void);

int __lsan_is_turned_off(void)
{
	return 1;
}

static ocsd_datapath_resp_t take_element(const void *context, const ocsd_trc_index_t index,
					 const uint8_t id, const ocsd_generic_trace_elem *element)
{
	errors += element->elem_type == OCSD_GEN_TRC_ELEM_ADDR_NACC;
	if (element->elem_type != OCSD_GEN_TRC_ELEM_INSTR_RANGE)
		return OCSD_RESP_CONT;
	total += element->num_instr_range;
	for (u64 at = element->st_addr; !only_counts && at < element->en_addr;
	     at += INSTRUCTION_SIZE)
		line_end(put_hex(line_begin(), at));
	return OCSD_RESP_CONT;
}

static void decode(const struct trace *trace, const struct stream *stream)
{
	const struct space *space =
		image_context(&trace->image, &stream->info, 0, UNKNOWN_TIME).space;
	dcd_tree_handle_t tree = ocsd_create_dcd_tree(OCSD_TRC_SRC_SINGLE, 0);
	const ocsd_etmv4_cfg config = {
		.reg_idr0 = stream->info.etm.trcidr0,
		.reg_idr1 = ETM_ENCODER_TRCIDR1,
		.reg_idr2 = stream->info.etm.trcidr2,
		.reg_configr = stream->info.etm.trcconfigr,
		.arch_ver = ARCH_AA64,
		.core_prof = profile_CortexA,
	};
	unsigned char id;
	uint32_t taken = 0;

	if (ocsd_dt_create_decoder(tree, OCSD_BUILTIN_DCD_ETMV4I, OCSD_CREATE_FLG_FULL_DECODER,
				   &config, &id) ||
	    ocsd_dt_set_gen_elem_outfn(tree, take_element, NULL))
		die("OpenCSD refuses the settings of %s", stream->name);
	space_for_each(mapping, space)
		if (mapping->region &&
		    ocsd_dt_add_buffer_mem_acc(tree, mapping->start, OCSD_MEM_SPACE_ANY,
					       region_bytes(mapping->region),
					       mapping->region->size & -INSTRUCTION_SIZE))
			die("OpenCSD refuses %s", mapping->path);
	errors += !OCSD_DATA_RESP_IS_CONT(ocsd_dt_process_data(
		tree, OCSD_OP_DATA, 0, stream->bytes.size, stream->bytes.data, &taken));
	errors += taken != stream->bytes.size;
	ocsd_dt_process_data(tree, OCSD_OP_EOT, 0, 0, NULL, NULL);
	ocsd_destroy_dcd_tree(tree);
}

int main(int argc, char **argv)
{
	const struct stream *found = NULL;
	struct trace trace;

	only_counts = argc == 4 && !strcmp(argv[1], "--count");
	if (argc != 3 + only_counts)
		die("usage: opencsd-decode [--count] CAPTURE STREAM");
	trace_init(&trace);
	if (capture_read_directory(&trace.capture, argv[argc - 2]) || trace_prepare(&trace))
		exit(EXIT_FAILURE);
	vec_for_each(stream, &trace.capture.streams)
		if (!strcmp(stream->info.file, basename(argv[argc - 1])))
			found = stream;
	if (!found)
		die("%s has no stream %s", argv[argc - 2], argv[argc - 1]);
	decode(&trace, found);
	if (only_counts)
		line_end(put_decimal(line_begin(), total));
	output_flush();
	trace_free(&trace);
	return errors ? EXIT_FAILURE : EXIT_SUCCESS;
}
