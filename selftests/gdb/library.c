// SPDX-License-Identifier: GPL-2.0 OR MIT
int apply(int (*function)(int), int count);

int apply(int (*function)(int), int count)
{
	int sum = 0;

	for (int i = 0; i < count; i++)
		sum += function(i);
	return sum;
}
