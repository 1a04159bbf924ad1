# SPDX-License-Identifier: GPL-2.0 OR MIT
"""The CPython workload: calls, objects, dictionaries, strings, regular expressions and JSON."""
import collections
import json
import re


class Account:
    def __init__(self, name):
        self.name = name
        self.history = []

    def deposit(self, amount):
        self.history.append(amount)
        return sum(self.history[-8:])


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


words = ["%x" % (i * 2654435761 % 65521) for i in range(30000)]
accounts = {word: Account(word) for word in words[:2000]}
for i in range(60000):
    accounts[words[i * 7919 % 2000]].deposit(i % 97)
text = json.dumps({name: account.history for name, account in accounts.items()})
pairs = collections.Counter(re.findall(r"[a-f]\d", " ".join(sorted(words))))
print(fibonacci(24), len(json.loads(text)), pairs.most_common(3))
