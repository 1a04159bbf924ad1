// SPDX-License-Identifier: GPL-2.0 OR MIT
/* plugins LIBRARY FUNCTION...: loads each in turn, and so at the same address, and calls it. */
#include <dlfcn.h>

int main(int argc, char **argv)
{
	for (int i = 1; i + 1 < argc; i += 2) {
		void *library = dlopen(argv[i], RTLD_NOW);

		((void (*)(void))dlsym(library, argv[i + 1]))();
		dlclose(library);
	}
	return 0;
}
