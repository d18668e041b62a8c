-- The HR application of Lanternfish Ferries, a fictional company, before its first import.

CREATE TABLE tStatus (
    StatusID INTEGER PRIMARY KEY,
    Code VARCHAR(10) NOT NULL UNIQUE
);

CREATE TABLE tSite (
    SiteID INTEGER PRIMARY KEY,
    Name VARCHAR(40) NOT NULL UNIQUE
);

CREATE TABLE tDepartment (
    DepartmentID INTEGER PRIMARY KEY,
    Code VARCHAR(4) NOT NULL UNIQUE,
    Name VARCHAR(40) NOT NULL,
    SiteID INTEGER REFERENCES tSite,
    HeadID INTEGER REFERENCES tEmployee
);

CREATE TABLE tEmployee (
    EmployeeID INTEGER PRIMARY KEY,
    Code VARCHAR(5) NOT NULL UNIQUE,
    FirstName VARCHAR(30),
    LastName VARCHAR(30) NOT NULL,
    HireDate DATE NOT NULL,
    Salary DECIMAL(9, 2),
    StatusID INTEGER REFERENCES tStatus,
    DepartmentID INTEGER REFERENCES tDepartment,
    BossID INTEGER REFERENCES tEmployee
);

INSERT INTO tStatus (Code) VALUES ('active'), ('leave'), ('seasonal');
