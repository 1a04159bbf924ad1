// SPDX-License-Identifier: GPL-2.0 OR MIT
/* fastdecode FILE...: the packets of raw Intel PT streams, in simple-pt's layout. */
#include "console/output.h"
#include "lib/base/message.h"
#include "lib/protocol/pt/packet.h"
#include "lib/protocol/pt/pt.h"
#include "tools/simple-pt/commands.h"

#define MAX_UNKNOWN_BYTES 16

struct dump {
	struct packet_visitor visitor;
	const u8 *bytes;
	size_t size;
	u64 undecoded;
	u64 overflows;
};

static char *put_name(char *at, const struct pt_packet *packet)
{
	switch (packet->kind) {
	case PT_TNT_8:
		return put_text(at, "tnt8");
	case PT_TNT_64:
		return put_text(at, "tnt64");
	case PT_STOP:
		return put_text(at, "tracestop");
	default:
		return put_text(at, pt_packet_names[packet->kind]);
	}
}

static char *put_fields(char *at, const struct packet_view *view, u8 header)
{
	const struct pt_packet *packet = view->private;
	u64 value = packet->value;

	switch (packet->kind) {
	case PT_TNT_8:
	case PT_TNT_64:
		*at++ = ' ';
		for (u64 bit = BIT(packet->detail) >> 1; bit; bit >>= 1)
			*at++ = value & bit ? 'T' : 'N';
		return at;
	case PT_TIP ... PT_FUP:
		at = put_decimal(put_text(at, "\t"), header >> PT_IP_FORM_SHIFT);
		return put_hex(put_text(at, ": "), value);
	case PT_MODE_EXEC:
		at = put_text(at, value & PT_MODE_64 ? " lma=1" : " lma=0");
		return put_text(at, value & PT_MODE_32 ? " cs.d=1" : " cs.d=0");
	case PT_MODE_TSX:
		at = put_text(at, value & PT_TSX_INSIDE ? " intx" : "");
		return put_text(at, value & PT_TSX_ABORT ? " txabort" : "");
	case PT_PIP:
	case PT_VMCS:
	case PT_MNT:
		return put_hex(put_text(at, "\t"), value);
	case PT_TSC:
	case PT_MTC:
	case PT_CYC:
	case PT_CBR:
		return put_decimal(put_text(at, "\t"), value);
	case PT_TMA:
		at = put_decimal(put_text(at, "\tctc="), value);
		return put_decimal(put_text(at, " fc="), packet->detail);
	default:
		/* It has no payload, or is newer than simple-pt. */
		return view->put_payload(at, view);
	}
}

static char *begin_line(size_t offset)
{
	return put_text(put_hex(line_begin(), offset), "\t");
}

static void show_packet(struct packet_visitor *visitor, const struct packet_view *view)
{
	struct dump *dump = (struct dump *)visitor;
	char *at = put_name(begin_line(view->offset), view->private);

	dump->overflows += view->kind == PT_OVF;
	line_end(put_fields(at, view, dump->bytes[view->offset]));
}

static void show_damage(struct packet_visitor *visitor, size_t offset, size_t size,
			const char *detail)
{
	struct dump *dump = (struct dump *)visitor;
	char *at = put_text(begin_line(offset), "unknown packet: ");

	for (size_t i = offset; i < min(offset + MAX_UNKNOWN_BYTES, dump->size); i++)
		at += sprintf(at, "%02x ", dump->bytes[i]);
	line_end(at);
	dump->undecoded += size;
}

static void show_total(u64 count, const char *what)
{
	if (count)
		line_end(put_text(put_decimal(line_begin(), count), what));
}

static int dump_file(const char *path)
{
	__cleanup(capture_free) struct capture capture;
	struct dump dump = { .visitor = { show_packet, show_damage } };
	struct span span;

	capture_init(&capture);
	if (capture_read_raw(&capture, path, pt_protocol.name))
		return -1;
	span = (struct span){ capture.streams.items, 0, capture.streams.items->bytes.size };
	dump.bytes = span.stream->bytes.data;
	dump.size = span.end;
	dump.undecoded = span.start = pt_protocol.find_sync(span);
	pt_protocol.visit_packets(span, &dump.visitor);
	show_total(dump.undecoded, " bytes undecoded");
	show_total(dump.overflows, " overflows");
	output_flush();
	/* This is not an error, so that "fastdecode ptout.*" succeeds. */
	if (span.start == span.end)
		notice("%s holds no Intel PT sync point; a trace has a name such as ptout.0", path);
	return 0;
}

int run_fastdecode(int argc, char **argv)
{
	static const char usage[] = "Usage: fastdecode FILE...\n"
				    "List the packets of raw Intel PT streams, such as ptout.0.\n";
	int status = EXIT_SUCCESS;

	if (argc < 2 || !strcmp(argv[1], "--help")) {
		fputs(usage, argc < 2 ? stderr : stdout);
		return EXIT_SUCCESS;
	}
	while (*++argv)
		if (dump_file(*argv))
			status = EXIT_FAILURE;
	return status;
}
