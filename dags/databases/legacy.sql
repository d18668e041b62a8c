-- The old booking system of Lanternfish Ferries, a fictional company.

CREATE TABLE customers (
    id INTEGER PRIMARY KEY,
    name VARCHAR(60) NOT NULL,
    country VARCHAR(30),
    credit_limit DECIMAL(9, 2),
    since DATE
);

INSERT INTO customers VALUES
    (1, 'Fjellbekk Transport', 'Norway', 25000.00, '2011-04-18'),
    (2, 'Möwenflug Reisen', 'Germany', 12500.50, '2014-09-01'),
    (3, 'Tidewrack Timber', 'Scotland', 8000.00, '2016-02-29'),
    (4, 'TEST do not use', NULL, 0.00, '2016-03-01'),
    (5, 'Havtorn Fisk', 'Denmark', 41000.00, '2018-06-12'),
    (6, 'Nordlysbuss', 'Norway', NULL, '2020-01-07'),
    (7, 'Zilvermeeuw Bloemen', 'Holland', 9900.99, '2022-11-23'),
    (8, 'TEST 2', 'Norway', 1.00, '2023-05-05');
