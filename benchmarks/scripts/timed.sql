-- A web: pages and the links between them.
CREATE TABLE page(id INTEGER PRIMARY KEY, title TEXT UNIQUE, length INTEGER);
CREATE TABLE link(source INTEGER, target INTEGER, weight REAL);
CREATE INDEX by_source ON link(source, target);
WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 39999)
INSERT INTO page SELECT i, 'page/' || (i * 48271 % 2147483647), i * i % 9001 FROM n;
WITH RECURSIVE n(i, r) AS (SELECT 1, 1 UNION ALL SELECT i + 1, r * 16807 % 2147483647 FROM n WHERE i < 180000)
INSERT INTO link SELECT r % 40000, r / 40000 % 40000, r % 64 / 8.0 FROM n;
SELECT count(*), sum(a.weight * b.weight) FROM link a JOIN link b ON b.source = a.target;
SELECT title, count(*) AS n FROM link JOIN page ON id = target GROUP BY title ORDER BY n DESC, title LIMIT 10;
DELETE FROM link WHERE target IN (SELECT id FROM page WHERE length < 1000);
SELECT substr(title, 6, 1), avg(length) FROM page WHERE id IN (SELECT source FROM link) GROUP BY 1;
