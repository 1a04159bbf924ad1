// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Makes the kernel change its code, with few instructions of its own. Takes its arguments in turn:
 *
 *   FILE=TEXT     writes, while a thread on CPU 1 runs the code that is being patched
 *   +MODULE.ko    loads a module            -NAME   unloads one
 *   bpf:NAME      runs a BPF program, and frees it
 *   fentry:ID     likewise, through a trampoline on the function with this BTF ID
 *   btf:NAME      prints that ID
 *   seccomp       installs a classic filter, which has no symbol
 *   ppid          calls getppid()           nap     lets the kernel's workers run
 *   -- COMMAND    becomes that
 */
#include <err.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/btf.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_FILE_SIZE  (16 << 20)
#define MAX_ROUNDS     300
#define SIGNATURE_MARK "~Module signature appended~\n"

static char contents[MAX_FILE_SIZE];
static _Atomic int rounds, written;

static long check(long result, const char *what)
{
	if (result < 0)
		err(1, "%s", what);
	return result;
}

static size_t read_file(const char *path)
{
	int fd = (int)check(open(path, O_RDONLY), path);
	size_t size = 0;

	for (long part; (part = check(read(fd, contents + size, sizeof(contents) - size), path));)
		size += part;
	close(fd);
	return size;
}

static void stay_on(int cpu)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	check(sched_setaffinity(0, sizeof(cpus), &cpus), "affinity");
}

static void *run_patched_code(void *unused)
{
	stay_on(1);
	while (!written && ++rounds < MAX_ROUNDS) {
		sched_yield();
		getppid();
	}
	return NULL;
}

static void write_file(char *path)
{
	char *text = strchr(path, '=');
	pthread_t thread;
	int fd;

	*text++ = '\0';
	fd = (int)check(open(path, O_WRONLY), path);
	rounds = written = 0;
	pthread_create(&thread, NULL, run_patched_code, NULL);
	while (!rounds)
		usleep(1000);
	check(write(fd, text, strlen(text)), text);
	written = 1;
	pthread_join(thread, NULL);
	close(fd);
}

/* Without its mark, a signature is not checked, which would make most of the trace. */
static void load_module(const char *path)
{
	check(syscall(SYS_init_module, contents, read_file(path) - strlen(SIGNATURE_MARK), ""),
	      path);
}

/* The length of its name is the number of its instructions. */
static int load_program(const char *name, union bpf_attr attr)
{
	struct bpf_insn code[BPF_OBJ_NAME_LEN] = {};
	size_t count = strlen(name);

	for (size_t i = 0; i < count; i++)
		code[i].code = i + 1 < count ? BPF_ALU64 | BPF_MOV | BPF_K : BPF_JMP | BPF_EXIT;
	attr.insns = (size_t)code;
	attr.insn_cnt = count;
	attr.license = (size_t) "GPL";
	memcpy(attr.prog_name, name, count);
	return (int)check(syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof(attr)), name);
}

static void run_socket_filter(const char *name)
{
	int program =
		load_program(name, (union bpf_attr){ .prog_type = BPF_PROG_TYPE_SOCKET_FILTER });
	int pair[2];

	check(socketpair(AF_UNIX, SOCK_DGRAM, 0, pair), "socketpair");
	check(setsockopt(pair[1], SOL_SOCKET, SO_ATTACH_BPF, &program, sizeof(program)), "attach");
	check(send(pair[0], "x", 1, 0), "send");
	close(pair[0]);
	close(pair[1]);
	close(program);
}

static void run_trampoline(const char *id)
{
	union bpf_attr load = { .prog_type = BPF_PROG_TYPE_TRACING,
				.expected_attach_type = BPF_TRACE_FENTRY,
				.attach_btf_id = strtoul(id, NULL, 10) };
	union bpf_attr attach = { .raw_tracepoint.prog_fd = load_program("at_entry", load) };
	int link = (int)check(syscall(SYS_bpf, BPF_RAW_TRACEPOINT_OPEN, &attach, sizeof(attach)),
			      "fentry");

	getppid();
	close(link);
	close((int)attach.raw_tracepoint.prog_fd);
}

static void print_btf_id(const char *name)
{
	/* What follows a type: so many words, and so many for each member. */
	static const char words[32] = { [BTF_KIND_INT] = 1,
					[BTF_KIND_ARRAY] = 3,
					[BTF_KIND_VAR] = 1,
					[BTF_KIND_DECL_TAG] = 1 };
	static const char member_words[32] = {
		[BTF_KIND_STRUCT] = 3,	   [BTF_KIND_UNION] = 3,   [BTF_KIND_ENUM] = 2,
		[BTF_KIND_FUNC_PROTO] = 2, [BTF_KIND_DATASEC] = 3, [BTF_KIND_ENUM64] = 3
	};
	const struct btf_header *header = (const void *)contents;
	const char *at, *end, *names;

	read_file("/sys/kernel/btf/vmlinux");
	at = contents + header->hdr_len + header->type_off;
	end = at + header->type_len;
	names = contents + header->hdr_len + header->str_off;
	for (int id = 1; at < end; id++) {
		const struct btf_type *type = (const void *)at;
		size_t kind = BTF_INFO_KIND(type->info), members = BTF_INFO_VLEN(type->info);

		if (kind == BTF_KIND_FUNC && !strcmp(names + type->name_off, name))
			printf("%d\n", id);
		at += sizeof(*type) + 4 * (words[kind] + members * member_words[kind]);
	}
}

/* The kernel would skip a filter that looks at no argument. */
static void install_filter(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	check(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 2, code }),
	      "seccomp");
}

static void take(char *word)
{
	const char *value = strchrnul(word, ':') + 1;

	if (strchr(word, '='))
		write_file(word);
	else if (*word == '+')
		load_module(word + 1);
	else if (*word == '-')
		check(syscall(SYS_delete_module, word + 1, 0), word);
	else if (!strncmp(word, "bpf:", 4))
		run_socket_filter(value);
	else if (!strncmp(word, "fentry:", 7))
		run_trampoline(value);
	else if (!strncmp(word, "btf:", 4))
		print_btf_id(value);
	else if (!strcmp(word, "seccomp"))
		install_filter();
	else if (!strcmp(word, "ppid"))
		getppid();
	else if (!strcmp(word, "nap"))
		usleep(100000);
	else
		errx(2, "what is '%s'?", word);
}

int main(int argc, char **argv)
{
	while (*++argv && strcmp(*argv, "--") != 0) {
		if (strchr(*argv, '='))
			stay_on(0);
		take(*argv);
	}
	if (*argv)
		check(execvp(argv[1], argv + 1), argv[1]);
	return 0;
}
