CREATE TABLE unit (id GENERATED, code VARCHAR(10) NOT NULL UNIQUE);
CREATE TABLE person (
    id GENERATED, code VARCHAR(10) NOT NULL UNIQUE, name VARCHAR(20), hired DATE,
    pay DECIMAL(8,2), unit_id INTEGER NOT NULL REFERENCES unit (id));
CREATE TABLE price (code VARCHAR(10) PRIMARY KEY, name VARCHAR(20), amount DECIMAL(8,2), since DATE);
CREATE TABLE erp_stock (code VARCHAR(10), amount INTEGER, changed TIMESTAMP);
CREATE TABLE stock (code VARCHAR(10) PRIMARY KEY, amount INTEGER);
CREATE TABLE account (id GENERATED, code VARCHAR(10) NOT NULL UNIQUE, balance INTEGER);
CREATE TABLE card (code VARCHAR(10) PRIMARY KEY, account_id INTEGER NOT NULL REFERENCES account (id));
CREATE TABLE booking (id GENERATED, code VARCHAR(10) NOT NULL UNIQUE, seats INTEGER);
CREATE TABLE erp_customer (id VARCHAR(10) PRIMARY KEY, name VARCHAR(20), country VARCHAR(20));
INSERT INTO unit (code) VALUES ('HQ'), ('Shop');
INSERT INTO erp_stock VALUES
    ('bolt', 10, '2020-01-01 10:00:00'),
    ('nut', 20, '2020-01-05 10:00:00'),
    ('washer', 30, '2020-01-09 10:00:00.250000');
INSERT INTO erp_customer VALUES
    ('0001', 'Hammer', 'Germany'), ('0002', 'Fjellbekk', 'Norway'), ('0003', 'Test', 'Norway')
