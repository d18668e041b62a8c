-- Snapshots of two legacy systems of Fjellbekk Tools, a fictional company, and a check table.

CREATE TABLE SRC_CUSTOMER (
    id INT PRIMARY KEY, name VARCHAR(60), country VARCHAR(20), since DATE, credit DECIMAL(12, 2)
);

CREATE TABLE SRC_ADDRESS (customer_id INT PRIMARY KEY, city VARCHAR(40));

CREATE TABLE SHOP_BUYER (
    email VARCHAR(40) PRIMARY KEY, buyer_no VARCHAR(12), company VARCHAR(60), phone VARCHAR(20),
    joined VARCHAR(10), ort01 VARCHAR(40)
);

CREATE TABLE T005 (LAND1 VARCHAR(3) PRIMARY KEY);

INSERT INTO T005 VALUES ('NO'), ('DE'), ('SE');

INSERT INTO SRC_CUSTOMER VALUES
    (1001, 'Nordlys Verksted', 'Norway', '2009-04-01', 50000),
    (1002, 'Hammer, Zange & Co', 'Germany', '2015-11-20', 1250.5),
    (1003, 'TEST do not use', 'Norway', NULL, NULL),
    (1004, 'Old Mill', 'Norway', '1999-01-01', 0),
    (1005, 'Atelier Roche', 'France', '2020-06-30', 900);

INSERT INTO SRC_ADDRESS VALUES (1001, 'Tromsø'), (1002, 'Köln');

INSERT INTO SHOP_BUYER VALUES
    ('post@example.se', '0007', 'Skruv AB', '+46 8 555 0100', '2023-02-28', 'Umeå'),
    ('hei@example.no', '0008', '=Lik Mutter', '+47 555 01 101', '2024-12-01', NULL),
    ('odd@example.no', '0009', 'Odd Jobs', '+47 555 01 102', 'last year', 'Bodø');
