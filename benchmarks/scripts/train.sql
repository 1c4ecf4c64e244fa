-- A shop: customers and their orders.
CREATE TABLE customer(id INTEGER PRIMARY KEY, name TEXT, region INTEGER);
CREATE TABLE purchase(id INTEGER PRIMARY KEY, customer INTEGER, amount REAL, note TEXT);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)
INSERT INTO customer SELECT i, printf('name %x', i * 2654435761 % 1000003), i % 37 FROM n;
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 210000)
INSERT INTO purchase SELECT i, i * 7919 % 20000 + 1, i * 31 % 997 / 4.0, 'item ' || (i * 13 % 5003) FROM n;
CREATE INDEX by_customer ON purchase(customer);
SELECT region, count(*), sum(amount) FROM customer c JOIN purchase p ON p.customer = c.id GROUP BY region;
SELECT note, amount FROM purchase ORDER BY note, amount, id LIMIT 10 OFFSET 50000;
UPDATE purchase SET amount = amount + 1 WHERE note LIKE '%7%';
SELECT count(DISTINCT note), max(amount) FROM purchase;
