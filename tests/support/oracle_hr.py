"""Oracle's HR sample: a schema with its own generated IDs, and the job that loads it."""

import csv
import shutil
from datetime import datetime
from decimal import Decimal

from tests.support.project import public_data

TABLES = ("region", "country", "location", "department", "job", "employee", "job_history")

_SCHEMA = """
CREATE TABLE region (ID GENERATED, Code INT NOT NULL UNIQUE, Name VARCHAR(25));
CREATE TABLE country (ID GENERATED, Code VARCHAR(2) NOT NULL UNIQUE, Name VARCHAR(60),
    RegionID INT REFERENCES region (ID));
CREATE TABLE location (ID GENERATED, Code INT NOT NULL UNIQUE, Street VARCHAR(40),
    PostalCode VARCHAR(12), City VARCHAR(30) NOT NULL, Province VARCHAR(25),
    CountryID INT REFERENCES country (ID));
CREATE TABLE department (ID GENERATED, Code INT NOT NULL UNIQUE, Name VARCHAR(30) NOT NULL,
    LocationID INT REFERENCES location (ID));
CREATE TABLE job (ID GENERATED, Code VARCHAR(10) NOT NULL UNIQUE, Title VARCHAR(35) NOT NULL,
    MinSalary INT, MaxSalary INT);
CREATE TABLE employee (ID GENERATED, Code INT NOT NULL UNIQUE, FirstName VARCHAR(20),
    LastName VARCHAR(25) NOT NULL, Email VARCHAR(25) NOT NULL UNIQUE, Phone VARCHAR(20),
    HireDate DATE NOT NULL, JobID INT NOT NULL REFERENCES job (ID), Salary DECIMAL(8, 2),
    Commission DECIMAL(2, 2), ManagerID INT REFERENCES employee (ID),
    DepartmentID INT REFERENCES department (ID));
ALTER TABLE department ADD ManagerID INT REFERENCES employee (ID);
CREATE TABLE job_history (ID GENERATED, EmployeeID INT NOT NULL REFERENCES employee (ID),
    StartDate DATE NOT NULL, EndDate DATE NOT NULL, JobID INT NOT NULL REFERENCES job (ID),
    DepartmentID INT REFERENCES department (ID), UNIQUE (EmployeeID, StartDate))
"""

_JOB = """
sources:
  Regions: {file: regions.csv, fields: {region_id: integer, region_name: text}}
  Countries:
    file: countries.csv
    fields: {country_id: text, country_name: text, region_id: integer}
  Locations:
    file: locations.csv
    fields: {location_id: integer, street_address: text, postal_code: text, city: text,
             state_province: text, country_id: text}
  Departments:
    file: departments.csv
    fields: {department_id: integer, department_name: text, manager_id: integer,
             location_id: integer}
  Jobs:
    file: jobs.csv
    fields: {job_id: text, job_title: text, min_salary: integer, max_salary: integer}
  Employees:
    file: employees.csv
    date_format: DD-MM-YYYY
    fields: {employee_id: integer, first_name: text, last_name: text, email: text,
             phone_number: text, hire_date: date, job_id: text, salary: "decimal(8,2)",
             commission_pct: "decimal(2,2)", manager_id: integer, department_id: integer}
  History:
    file: job_history.csv
    date_format: DD-MM-YYYY
    fields: {employee_id: integer, start_date: date, end_date: date, job_id: text,
             department_id: integer}
staging:
  Region: {table: region, key: [Code], from: Regions, fields: {Code: region_id, Name: region_name}}
  Country:
    table: country
    key: [Code]
    from: Countries
    fields: {Code: country_id, Name: country_name, RegionID: {lookup: Region, from: region_id}}
  Location:
    table: location
    key: [Code]
    from: Locations
    fields: {Code: location_id, Street: street_address, PostalCode: postal_code, City: city,
             Province: state_province, CountryID: {lookup: Country, from: country_id}}
  Department:
    table: department
    key: [Code]
    from: Departments
    fields:
      Code: department_id
      Name: department_name
      ManagerID: {lookup: Employee, from: manager_id}
      LocationID: {lookup: Location, from: location_id}
  Job:
    table: job
    key: [Code]
    from: Jobs
    fields: {Code: job_id, Title: job_title, MinSalary: min_salary, MaxSalary: max_salary}
  Employee:
    table: employee
    key: [Code]
    from: Employees
    fields:
      Code: employee_id
      FirstName: first_name
      LastName: last_name
      Email: email
      Phone: phone_number
      HireDate: hire_date
      JobID: {lookup: Job, from: job_id}
      Salary: salary
      Commission: commission_pct
      ManagerID: {lookup: Employee, from: manager_id}
      DepartmentID: {lookup: Department, from: department_id}
  JobHistory:
    table: job_history
    key: [EmployeeID, StartDate]
    from: History
    fields:
      EmployeeID: {lookup: Employee, from: employee_id}
      StartDate: start_date
      EndDate: end_date
      JobID: {lookup: Job, from: job_id}
      DepartmentID: {lookup: Department, from: department_id}
"""

_JOINED_BACK = {
    "regions": "SELECT Code, Name FROM region",
    "countries": """SELECT c.Code, c.Name, r.Code
        FROM country c LEFT JOIN region r ON r.ID = c.RegionID""",
    "locations": """SELECT l.Code, l.Street, l.PostalCode, l.City, l.Province, c.Code
        FROM location l LEFT JOIN country c ON c.ID = l.CountryID""",
    "departments": """SELECT d.Code, d.Name, m.Code, l.Code
        FROM department d LEFT JOIN employee m ON m.ID = d.ManagerID
        LEFT JOIN location l ON l.ID = d.LocationID""",
    "jobs": "SELECT Code, Title, MinSalary, MaxSalary FROM job",
    "employees": """SELECT e.Code, e.FirstName, e.LastName, e.Email, e.Phone, e.HireDate, j.Code,
            e.Salary, e.Commission, m.Code, d.Code
        FROM employee e JOIN job j ON j.ID = e.JobID LEFT JOIN employee m ON m.ID = e.ManagerID
        LEFT JOIN department d ON d.ID = e.DepartmentID""",
    "job_history": """SELECT e.Code, h.StartDate, h.EndDate, j.Code, d.Code
        FROM job_history h JOIN employee e ON e.ID = h.EmployeeID JOIN job j ON j.ID = h.JobID
        LEFT JOIN department d ON d.ID = h.DepartmentID""",
}
_TEXT_CODES = ("job_id", "country_id")


def _expected(column, text):
    if not text.strip():
        return None
    if column.endswith("_date"):
        return str(datetime.strptime(text, "%d-%m-%Y").date())
    is_number = column.endswith(("_id", "salary", "_pct")) and column not in _TEXT_CODES
    return Decimal(text) if is_number else text.strip()


class OracleHr:
    """Sets a `Project` up. The files are copies in its folder, so a test may edit them."""

    def __init__(self, project, name="oracle_hr"):
        self._project = project
        for path in public_data("oracle_hr").glob("*.csv"):
            shutil.copyfile(path, project.folder / path.name)
        project.database.execute(_SCHEMA)
        project.job(_JOB, name=name)

    def edit(self, name, old, new):
        path = self._project.folder / name
        text = path.read_text(encoding="utf-8")
        assert text.count(old) == 1
        path.write_text(text.replace(old, new), encoding="utf-8")

    def reverse(self, name):
        path = self._project.folder / name
        header, *rows = path.read_text(encoding="utf-8").splitlines()
        path.write_text("\n".join([header, *reversed(rows)]) + "\n", encoding="utf-8")

    def in_files(self):
        found = {}
        for name in _JOINED_BACK:
            with (self._project.folder / f"{name}.csv").open(encoding="utf-8", newline="") as file:
                rows = [tuple(_expected(*c) for c in row.items()) for row in csv.DictReader(file)]
            found[name] = sorted(rows, key=lambda row: row[:2])
        return found

    def in_tables(self):
        return {
            name: sorted(self._project.database.rows(query), key=lambda row: row[:2])
            for name, query in _JOINED_BACK.items()
        }
