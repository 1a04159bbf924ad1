// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Also part of the plugin, so it uses the C library alone, never prints and never exits. */
#include "record/emulator/launch.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#define BLANKS " \t"

static const struct launch_architecture architectures[] = {
	{ EM_X86_64, "x86_64", "an x86-64", "/usr/x86_64-linux-gnu" },
	{ EM_RISCV, "riscv64", "a RISC-V", "/usr/riscv64-linux-gnu" },
	{ EM_AARCH64, "aarch64", "an AArch64", "/usr/aarch64-linux-gnu" },
};

/* What `#!` lines put in place of argv[0], last word first. */
struct script_words {
	const char *words[2 * LAUNCH_MAX_SCRIPTS + 1];
	size_t count;
};

const struct launch_architecture *launch_architecture(unsigned int machine)
{
	for (size_t i = 0; i < sizeof(architectures) / sizeof(architectures[0]); i++) {
		if (architectures[i].machine == machine)
			return &architectures[i];
	}
	return NULL;
}

bool launch_is_foreign(const struct launch_architecture *architecture)
{
	struct utsname host;

	return !uname(&host) && strcmp(host.machine, architecture->name) != 0;
}

static int refuse(struct launch *launch, const char *obstacle)
{
	launch->obstacle = obstacle;
	return ENOTSUP;
}

static int check_executable(const char *path, struct stat *status)
{
	if (stat(path, status) || faccessat(AT_FDCWD, path, X_OK, AT_EACCESS))
		return errno;
	return S_ISREG(status->st_mode) ? 0 : EACCES;
}

static int find_dynamic_loader(struct launch *launch, const char *path)
{
	const struct launch_architecture *architecture = launch_architecture(launch->machine);
	const char *root = getenv("QEMU_LD_PREFIX") ?: architecture->cross_libraries;
	char in_root[2 * PATH_MAX];
	struct stat status;
	int error = check_executable(path, &status);

	if (!launch_is_foreign(architecture))
		return error;
	snprintf(in_root, sizeof(in_root), "%s%s", root, path);
	if ((error || getenv("QEMU_LD_PREFIX")) && !check_executable(in_root, &status))
		launch->library_root = root;
	else if (error)
		return refuse(
			launch,
			"its dynamic loader is missing; set QEMU_LD_PREFIX to the folder that has its lib/");
	return 0;
}

/* The kernel fails an exec whose dynamic loader is missing, whereas QEMU would start and exit. */
static int check_dynamic_loader(struct launch *launch, int fd, const Elf64_Ehdr *elf)
{
	for (unsigned int i = 0; i < elf->e_phnum; i++) {
		char path[PATH_MAX] = "";
		Elf64_Phdr segment;

		if (pread(fd, &segment, sizeof(segment),
			  (off_t)(elf->e_phoff + i * sizeof(segment))) != sizeof(segment))
			return ENOEXEC;
		if (segment.p_type != PT_INTERP)
			continue;
		if (pread(fd, path, sizeof(path) - 1, (off_t)segment.p_offset) <= 0)
			return ENOEXEC;
		return find_dynamic_loader(launch, path);
	}
	return 0;
}

static bool changes_identity(const struct stat *status)
{
	return (status->st_mode & S_ISUID && status->st_uid != geteuid()) ||
	       (status->st_mode & S_ISGID && status->st_gid != getegid());
}

static int check_elf(struct launch *launch, int fd, const char *header, const struct stat *status)
{
	Elf64_Ehdr elf;

	memcpy(&elf, header, sizeof(elf));
	if (memcmp(elf.e_ident, ELFMAG, SELFMAG) != 0)
		return ENOEXEC;
	if (elf.e_ident[EI_CLASS] == ELFCLASS32)
		return refuse(launch, "it is a 32-bit program");
	if (!launch_architecture(elf.e_machine))
		return refuse(launch, "it is not an x86-64, RISC-V or AArch64 program");
	if (launch->machine && launch->machine != elf.e_machine)
		return refuse(launch, "it is for another architecture than the command");
	launch->machine = elf.e_machine;
	if ((elf.e_type != ET_EXEC && elf.e_type != ET_DYN) || !elf.e_phnum)
		return ENOEXEC;
	if (changes_identity(status))
		return refuse(launch, "it is set-user-ID or set-group-ID");
	return check_dynamic_loader(launch, fd, &elf);
}

/* Reads the start of @path into @header. Returns 0 for a script or a program that QEMU runs. */
static int inspect(struct launch *launch, const char *path, char *header)
{
	struct stat status;
	int error = check_executable(path, &status);
	int fd;

	if (error)
		return error;
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return refuse(launch, "it cannot be opened for reading");
	if (read(fd, header, LAUNCH_HEADER_SIZE) < 0)
		error = errno;
	else if (strncmp(header, "#!", 2) != 0)
		error = check_elf(launch, fd, header, &status);
	close(fd);
	return error;
}

/* Splits a `#!` line in place as Linux does: an interpreter, and the rest as one argument. */
static int parse_script_line(char *header, struct script_words *script)
{
	char *interpreter = header + 2 + strspn(header + 2, BLANKS);
	char *end = interpreter + strcspn(interpreter, "\n");
	char *argument;

	while (end > interpreter && strchr(BLANKS, end[-1]))
		end--;
	*end = '\0';
	argument = interpreter + strcspn(interpreter, BLANKS);
	if (argument == interpreter || argument == header + LAUNCH_HEADER_SIZE)
		return ENOEXEC;
	if (*argument) {
		*argument++ = '\0';
		script->words[script->count++] = argument + strspn(argument, BLANKS);
	}
	script->words[script->count++] = interpreter;
	return 0;
}

/* Follows `#!` lines from @path to an ELF file. */
static int find_program(struct launch *launch, const char *path, struct script_words *script)
{
	script->words[script->count++] = path;
	for (int depth = 0;; depth++) {
		char *header = launch->headers[depth];
		int error = inspect(launch, path, header);

		if (error)
			return error;
		if (header[0] != '#')
			break;
		error = depth < LAUNCH_MAX_SCRIPTS ? parse_script_line(header, script) : ELOOP;
		if (error)
			return error;
		path = script->words[script->count - 1];
	}
	/* QEMU opens it after the exec, and again for /proc/self/exe after any chdir(). */
	launch->program = realpath(path, NULL);
	return launch->program ? 0 : refuse(launch, "it has no name in the file system");
}

/* In QEMU's options a comma is written twice. */
static void put_option(FILE *options, const char *key, const char *value)
{
	fputs(key, options);
	for (; *value; value++) {
		if (*value == ',')
			fputc(',', options);
		fputc(*value, options);
	}
}

static int format_plugin_option(struct launch *launch, const struct channel *channel,
				const struct launch_request *request)
{
	size_t size;
	FILE *options = open_memstream(&launch->plugin_option, &size);

	if (!options)
		return ENOMEM;
	put_option(options, "file=", channel->plugin);
	put_option(options, ",name=", basename(request->path));
	put_option(options, ",program=", launch->program);
	fprintf(options, ",channel=%d,held=%" PRIu64, channel->id, request->held_signals);
	return fclose(options) ? ENOMEM : 0;
}

static size_t count_strings(char *const *strings)
{
	size_t count = 0;

	while (strings[count])
		count++;
	return count;
}

/* LD_PRELOAD and its kin must not act on QEMU itself. Its -E has no way to quote a comma. */
static bool is_for_program_only(const char *variable)
{
	return !strncmp(variable, "LD_", 3) && strchr(variable, '=') && !strchr(variable, ',');
}

static int build_vectors(struct launch *launch, const struct channel *channel,
			 const struct launch_request *request, struct script_words *script)
{
	const size_t fixed_words = 10;
	size_t arguments = count_strings(request->argv);
	size_t variables = count_strings(request->envp);
	const char **argv, **envp;

	launch->argv =
		calloc(fixed_words + 2 * variables + script->count + arguments, sizeof(char *));
	launch->envp = calloc(variables + 1, sizeof(char *));
	if (!launch->argv || !launch->envp)
		return ENOMEM;
	argv = (const char **)launch->argv;
	envp = (const char **)launch->envp;

	*argv++ = channel->qemu;
	*argv++ = "-plugin";
	*argv++ = launch->plugin_option;
	if (launch->library_root) {
		*argv++ = "-L";
		*argv++ = launch->library_root;
	}
	/* Backwards, because each -E puts its variable first. */
	for (size_t i = variables; i--;) {
		char *variable =
			request->envp[channel->reverses_environment ? i : variables - 1 - i];

		if (is_for_program_only(request->envp[i])) {
			*argv++ = "-E";
			*argv++ = request->envp[i];
		}
		if (!is_for_program_only(variable))
			*envp++ = variable;
	}
	if (script->count == 1)
		script->words[0] = arguments ? request->argv[0] : "";
	*argv++ = "-0";
	*argv++ = script->words[--script->count];
	*argv++ = launch->program;
	while (script->count)
		*argv++ = script->words[--script->count];
	for (size_t i = 1; i < arguments; i++)
		*argv++ = request->argv[i];
	return 0;
}

int launch_prepare(struct launch *launch, const struct channel *channel,
		   const struct launch_request *request)
{
	struct script_words script = { 0 };
	int error;

	memset(launch, 0, sizeof(*launch));
	launch->machine = channel->machine;
	error = find_program(launch, request->path, &script);
	if (!error)
		error = format_plugin_option(launch, channel, request);
	if (!error)
		error = build_vectors(launch, channel, request, &script);
	return error;
}

unsigned int launch_machine(const char *path)
{
	struct script_words script = { 0 };
	struct launch launch = { 0 };

	find_program(&launch, path, &script);
	launch_release(&launch);
	return launch.machine;
}

void launch_release(struct launch *launch)
{
	free(launch->argv);
	free(launch->envp);
	free(launch->program);
	free(launch->plugin_option);
}

uint64_t launch_mask_signals(int how, uint64_t mask)
{
	uint64_t earlier = 0;

	syscall(SYS_rt_sigprocmask, how, &mask, &earlier, sizeof(mask));
	return earlier;
}
