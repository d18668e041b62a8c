-- The table from which the new system's dev client takes its customers.

CREATE TABLE STG_CUSTOMER (
    ID INTEGER PRIMARY KEY,
    NAME VARCHAR(60) NOT NULL,
    COUNTRY VARCHAR(2) NOT NULL,
    COMPANY VARCHAR(4) NOT NULL,
    CREDIT_LIMIT DECIMAL(9, 2)
);
