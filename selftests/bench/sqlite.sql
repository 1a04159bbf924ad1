-- SPDX-License-Identifier: GPL-2.0 OR MIT
-- The SQLite workload: inserts, indexes, a join, grouping and sorting, all in memory.
CREATE TABLE orders(id INTEGER PRIMARY KEY, customer INTEGER, item TEXT, price REAL);
CREATE TABLE customers(id INTEGER PRIMARY KEY, name TEXT, region INTEGER);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000)
	INSERT INTO customers SELECT i, printf('customer %04d', i * 7919 % 1000), i % 17 FROM n;
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 12000)
	INSERT INTO orders
	SELECT i, i * 104729 % 1000 + 1, printf('item %x', i * 2654435761 % 4093), i % 997 / 4.0 FROM n;
CREATE INDEX by_item ON orders(item);
CREATE INDEX by_customer ON orders(customer);
SELECT region, count(*), sum(price) FROM orders JOIN customers ON customer = customers.id
	GROUP BY region ORDER BY 3 DESC;
SELECT item, avg(price) FROM orders WHERE item LIKE '%a%' GROUP BY item ORDER BY 2 LIMIT 10;
UPDATE orders SET price = price * 1.1, item = upper(item) WHERE customer % 3 = 0;
DELETE FROM orders WHERE id % 5 = 0;
SELECT count(DISTINCT item) FROM orders;
