// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Turns lines as "spt packets" prints them into packets, with libipt's encoder. After a colon
 * may come an address's compression, or the bytes of a packet that libipt does not know:
 *
 *	tip 0x401000 : update-16
 *	bep ip : 02 b3
 */
#include <intel-pt.h>

#include "lib/base/message.h"
#include "lib/base/text.h"
#include "lib/base/alloc.h"

static const char *const kinds[] = {
	[ppt_pad] = "pad",	   [ppt_psb] = "psb",	  [ppt_psbend] = "psbend",
	[ppt_fup] = "fup",	   [ppt_tip] = "tip",	  [ppt_tip_pge] = "tip.pge",
	[ppt_tip_pgd] = "tip.pgd", [ppt_tnt_8] = "tnt.8", [ppt_tnt_64] = "tnt.64",
	[ppt_mode] = "mode",	   [ppt_pip] = "pip",	  [ppt_vmcs] = "vmcs",
	[ppt_cbr] = "cbr",	   [ppt_tsc] = "tsc",	  [ppt_tma] = "tma",
	[ppt_mtc] = "mtc",	   [ppt_cyc] = "cyc",	  [ppt_stop] = "stop",
	[ppt_ovf] = "ovf",	   [ppt_mnt] = "mnt",	  [ppt_exstop] = "exstop",
	[ppt_mwait] = "mwait",	   [ppt_pwre] = "pwre",	  [ppt_pwrx] = "pwrx",
	[ppt_ptw] = "ptw",
};

static const char *const compressions[] = {
	[pt_ipc_update_16] = "update-16", [pt_ipc_update_32] = "update-32",
	[pt_ipc_sext_48] = "extend-48",	  [pt_ipc_update_48] = "update-48",
	[pt_ipc_full] = "full",
};

/* Returns 0 if @name is not there. */
static size_t find(const char *const *names, size_t count, const char *name)
{
	while (--count && strcmp(names[count] ?: "?", name) != 0)
		;
	return count;
}

static u64 number_after(const char *text, const char *label)
{
	const char *found = strstr(text, label);

	if (!found)
		die("'%s' has no %s", text, label);
	return strtoull(found + strlen(label), NULL, 16);
}

static struct pt_packet_mode parse_mode(const char *kind, const char *text)
{
	if (has_suffix(kind, ".tsx"))
		return (struct pt_packet_mode){
			pt_mol_tsx, .bits.tsx = { !strcmp(text, "inside"), !strcmp(text, "abort") }
		};
	return (struct pt_packet_mode){ pt_mol_exec, .bits.exec = { has_prefix(text, "64"),
								    has_prefix(text, "32") } };
}

static void parse_payload(struct pt_packet *packet, const char *text, enum pt_ip_compression form)
{
	typeof(packet->payload) *payload = &packet->payload;
	u64 value = strtoull(text, NULL, 16);
	bool ip = has_suffix(text, "ip");

	switch (packet->type) {
	case ppt_fup ... ppt_tip_pgd:
		payload->ip = (struct pt_packet_ip){ value ? form : pt_ipc_suppressed, value };
		break;
	case ppt_tnt_8:
	case ppt_tnt_64:
		for (; *text; text++, payload->tnt.bit_size++)
			payload->tnt.payload = payload->tnt.payload << 1 | (*text == 'T');
		break;
	case ppt_pip:
		payload->pip = (struct pt_packet_pip){ value, has_suffix(text, "guest") };
		break;
	case ppt_tma:
		payload->tma = (struct pt_packet_tma){ number_after(text, "ctc="),
						       number_after(text, "fc=") };
		break;
	case ppt_exstop:
		payload->exstop.ip = ip;
		break;
	case ppt_pwre:
		payload->pwre = (struct pt_packet_pwre){ value >> 12, value >> 8 & 0xf, 0 };
		break;
	case ppt_pwrx:
		payload->pwrx = (struct pt_packet_pwrx){ value >> 4 & 0xf, value & 0xf, value >> 8,
							 value >> 10, value >> 11 };
		break;
	case ppt_ptw:
		payload->ptw = (struct pt_packet_ptw){ value, value > U32_MAX, ip };
		break;
	default:
		/* Every other payload is one number, at the start of the union. */
		memcpy(payload, &value, sizeof(value));
	}
}

static void encode(char *text, enum pt_ip_compression form)
{
	const char *kind = strsep(&text, " ");
	struct pt_packet packet = { .type = has_prefix(kind, "mode.") ?
						    ppt_mode :
						    find(kinds, ARRAY_SIZE(kinds), kind) };
	u8 bytes[32];
	struct pt_config config = { sizeof(config), .begin = bytes, .end = bytes + sizeof(bytes) };
	struct pt_encoder *encoder = pt_alloc_encoder(&config);
	int size;

	if (packet.type == ppt_mode)
		packet.payload.mode = parse_mode(kind, text ?: "");
	else
		parse_payload(&packet, text ?: "", form);
	size = pt_enc_next(encoder, &packet);
	if (size < 0)
		die("libipt cannot encode '%s': %s", kind, pt_errstr(pt_errcode(size)));
	fwrite(bytes, size, 1, stdout);
	pt_free_encoder(encoder);
}

static void put_bytes(char *text)
{
	u64 byte;

	for (const char *word; (word = strsep(&text, " "));) {
		if (!parse_u64(word, 16, &byte) || byte > 0xff)
			die("'%s' is neither a compression nor a byte in hex", word);
		putchar((int)byte);
	}
}

int main(void)
{
	char line[256];

	while (fgets(line, sizeof(line), stdin)) {
		char *how = line, *text = trim(strsep(&how, ":"));
		size_t form =
			find(compressions, ARRAY_SIZE(compressions), how ? trim(how) : "full");

		if (form)
			encode(text, form);
		else
			put_bytes(trim(how));
	}
	return EXIT_SUCCESS;
}
