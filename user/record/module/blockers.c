// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <simple-pt.h>
#include <string.h>
#include <sys/utsname.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "record/module/blockers.h"
#include "record/host/processor.h"

#define INSTALLED	 "/lib/modules/"
#define RELEASE_KEY	 "vermagic="
#define SIGNATURE_ENDING "~Module signature appended~\n"

struct module_file {
	char *path;
	char *release; /* of the kernel that it was built for */
	bool is_installed;
	bool is_unsigned; /* as far as can be told */
};

static bool first_line_has(const char *path, const char *text)
{
	__autofree char *line = read_first_line(path);

	return line && strstr(line, text);
}

static bool is_locked_down(const char *level)
{
	return first_line_has("/sys/kernel/security/lockdown", level);
}

static bool demands_signatures(void)
{
	return first_line_has("/sys/module/module/parameters/sig_enforce", "Y") ||
	       is_locked_down("[integrity]");
}

/* An installed module may be compressed; its kernel release is then taken from its path. */
static struct module_file examine(const char *path)
{
	struct module_file module = { xstrdup(path), .is_installed = has_prefix(path, INSTALLED) };
	const char *release = module.is_installed ? path + strlen(INSTALLED) : "an unknown one";
	size_t length = strcspn(release, "/");
	struct mapped_file bytes = {};
	const u8 *key = NULL;

	if (has_suffix(path, ".ko") && !map_file(AT_FDCWD, path, 0, &bytes) && bytes.size)
		key = memmem(bytes.data, bytes.size, RELEASE_KEY, strlen(RELEASE_KEY));
	if (key) {
		release = (const char *)key + strlen(RELEASE_KEY);
		length = strnlen(release, (const char *)bytes.data + bytes.size - release);
		module.is_unsigned =
			!memmem(bytes.data, bytes.size, SIGNATURE_ENDING, strlen(SIGNATURE_ENDING));
	}
	module.release = xasprintf("%.*s", (int)length, release);
	if (key)
		*strchrnul(module.release, ' ') = '\0';
	unmap_file(&bytes);
	return module;
}

static void module_file_free(struct module_file *module)
{
	free(module->path);
	free(module->release);
}

/* Searches spt's build directory and the installed modules, preferring one for @release. */
static struct module_file find_module(const char *release)
{
	__autofree char *self = realpath("/proc/self/exe", NULL);
	__autofree char *built =
		xasprintf("%s/module/{,*/}simple-pt.ko", self ? dirname(self) : "build");
	struct module_file best = {};
	glob_t found = {};

	glob(built, GLOB_BRACE, NULL, &found);
	glob(INSTALLED "*/{extra,updates,updates/dkms}/simple-pt.ko*", GLOB_BRACE | GLOB_APPEND,
	     NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		if (best.path && !strcmp(best.release, release))
			break;
		module_file_free(&best);
		best = examine(found.gl_pathv[i]);
	}
	globfree(&found);
	return best;
}

static char *explain_absence(void)
{
	__cleanup(module_file_free) struct module_file module;
	struct utsname system;

	uname(&system);
	module = find_module(system.release);
	if (!module.path)
		return xasprintf(
			"the module is not loaded, nor built; install linux-headers-%s, then the package spt-dkms, or run 'make module' and 'sudo insmod build/module/simple-pt.ko'",
			system.release);
	if (strcmp(module.release, system.release) != 0)
		return xasprintf(
			"the module is not loaded, and %s was built for another kernel, %s; install linux-headers-%s, and run 'sudo dkms autoinstall' or 'make module'",
			module.path, module.release, system.release);
	if (demands_signatures() && module.is_unsigned)
		return xasprintf(
			"the module is not loaded, and this kernel takes only signed ones, as under Secure Boot; make a key with 'openssl req -new -x509 -nodes -subj /CN=spt -keyout spt.key -outform DER -out spt.der', enrol it with 'sudo mokutil --import spt.der' and a reboot, and run '" INSTALLED
			"%s/build/scripts/sign-file sha256 spt.key spt.der %s'",
			system.release, module.path);
	return xasprintf(
		"the module is not loaded; run 'sudo %s %s'%s",
		module.is_installed ? "modprobe" : "insmod",
		module.is_installed ? "simple-pt" : module.path,
		demands_signatures() ?
			", and if its key is rejected, enrol that (DKMS's with 'sudo mokutil --import /var/lib/dkms/mok.pub') and reboot" :
			"");
}

char *module_blocker(int error)
{
	char *no_hardware = error == ENOENT ? processor_blocker() : NULL;

	if (no_hardware)
		return no_hardware;
	if (error != ENOENT && error != EACCES && error != EPERM)
		return xasprintf("cannot open " SIMPLE_PT_DEVICE ": %s", strerror(error));
	if (is_locked_down("[confidentiality]"))
		return xasprintf(
			"cannot open " SIMPLE_PT_DEVICE
			": %s; the kernel is in lockdown, which forbids tracing: boot with lockdown=integrity or none",
			strerror(error));
	if (error == ENOENT)
		return explain_absence();
	return xasprintf(
		"cannot open " SIMPLE_PT_DEVICE ": %s; %s", strerror(error),
		error == EACCES ?
			"run spt with sudo, or with CAP_PERFMON and the udev rule of 'make install'" :
		geteuid() ? "run spt with sudo, or with CAP_PERFMON" :
			    "it needs CAP_PERFMON and a kernel without lockdown");
}
