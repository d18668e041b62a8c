-- The sample application of dags/databases/hr.sql, for SQL Server.
CREATE TABLE tStatus (StatusID int IDENTITY PRIMARY KEY, Code nvarchar(10) NOT NULL UNIQUE);

CREATE TABLE tSite (SiteID int IDENTITY PRIMARY KEY, Name nvarchar(40) NOT NULL UNIQUE);

CREATE TABLE tDepartment (
    DepartmentID int IDENTITY PRIMARY KEY,
    Code nvarchar(4) NOT NULL UNIQUE,
    Name nvarchar(40) NOT NULL,
    SiteID int NULL REFERENCES tSite,
    HeadID int NULL
);

CREATE TABLE tEmployee (
    EmployeeID int IDENTITY PRIMARY KEY,
    Code nvarchar(5) NOT NULL UNIQUE,
    FirstName nvarchar(30) NULL,
    LastName nvarchar(30) NOT NULL,
    HireDate date NOT NULL,
    Salary decimal(9, 2) NULL,
    StatusID int NULL REFERENCES tStatus,
    DepartmentID int NULL REFERENCES tDepartment,
    BossID int NULL REFERENCES tEmployee
);

ALTER TABLE tDepartment ADD FOREIGN KEY (HeadID) REFERENCES tEmployee;

INSERT INTO tStatus (Code) VALUES (N'active'), (N'leave'), (N'seasonal');
