// SPDX-License-Identifier: GPL-2.0 OR MIT
// The input of a compiler that is traced: a small file that uses the standard library.
#include <iostream>
#include <map>
#include <string>

int main()
{
	std::map<std::string, int> counts;
	std::string word;

	while (std::cin >> word)
		counts[word]++;
	for (const auto &[each, count] : counts)
		std::cout << each << ' ' << count << '\n';
}
