// SPDX-License-Identifier: GPL-2.0 OR MIT
// What C++ programs do: templates, virtual calls, and exceptions through destructors, in threads.
#include <algorithm>
#include <csignal>
#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#define NOINLINE __attribute__((noinline))

namespace shop
{
static volatile unsigned long sink;

struct named {
	virtual ~named() = default;
	virtual std::string name() const = 0;
};

struct priced {
	virtual ~priced() = default;
	virtual int price(int count) const = 0;
};

template <int unit> struct item : named, priced {
	std::string name() const override { return "an item that costs " + std::to_string(unit); }
	int price(int count) const override
	{
		if (count % 7 == unit)
			throw std::out_of_range(name());
		return count * unit;
	}
};

struct receipt {
	int total = 0;
	~receipt() { sink += std::to_string(total).size(); }
};

template <typename range> NOINLINE int total_of(const range &items, int count)
{
	receipt paper;

	for (const auto &each : items)
		paper.total += each->price(count);
	return paper.total;
}

// Only some levels of the recursion catch, and one of them throws again.
NOINLINE int haggle(const std::vector<std::unique_ptr<priced>> &items, int count, int depth)
{
	receipt paper;

	if (!depth)
		return total_of(items, count);
	if (depth % 2)
		return paper.total = haggle(items, count, depth - 1);
	try {
		return haggle(items, count, depth - 1);
	} catch (const std::out_of_range &) {
		if (depth == 2)
			throw;
		return -1;
	}
}

NOINLINE void trade()
{
	std::vector<std::unique_ptr<priced>> items;
	std::map<std::string, int> totals;
	std::vector<int> prices;
	std::function<int(int)> ask = [&](int count) { return haggle(items, count, 5); };

	items.emplace_back(new item<1>);
	items.emplace_back(new item<3>);
	for (int count = 0; count < 15; count++) {
		prices.push_back(totals[std::to_string(count % 11)] += ask(count));
		std::sort(prices.begin(), prices.end(), std::greater<int>());
		std::raise(SIGUSR1);
	}
}
}

int main()
{
	std::signal(SIGUSR1, [](int number) { shop::sink += number; });
	std::thread first(shop::trade), second([] { shop::trade(); });

	shop::trade();
	first.join();
	second.join();
}
