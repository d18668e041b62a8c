job: hr
description: Load the people and departments of Lanternfish Ferries from CSV and Excel.
tags: [sample, import]

datasources:
  hr: sqlite:///../../databases/hr.db # or the id of an Airflow connection

rejects: {accept: 6} # people.csv has six bad rows; with one more the run is red

sources:
  Departments:
    file: inbox/departments.xlsx
    fields:
      Code: {required: true}
      Name: {required: true}
      Site: text
      Head: text
  People:
    file: inbox/people*.csv
    date_format: DD.MM.YYYY
    fields:
      Code: {column: Personnel no, required: true}
      FirstName: {column: First name}
      LastName: {column: Last name, required: true}
      Hired: date
      Salary: decimal(9,2)
      Status: text
      Department: text
      Boss: text

staging:
  Status: {table: tStatus, key: [Code]} # only looked up
  Site: {table: tSite, key: [Name]}
  Department:
    table: tDepartment
    key: [Code]
    from: Departments
    null_overwrite: false # a blank site or head keeps the stored one
    fields:
      Code: Code
      Name: Name
      SiteID: {lookup: Site, from: Site, auto_add: true}
      HeadID: {lookup: Employee, from: Head} # resolved once the employees are in
  Employee:
    table: tEmployee
    key: [Code]
    from: People
    null_overwrite: true # the file has whole records, so a blank clears the stored value
    fields:
      Code: Code
      FirstName: FirstName
      LastName: LastName
      HireDate: Hired
      Salary: Salary
      StatusID: {lookup: Status, from: Status}
      DepartmentID: {lookup: Department, from: Department}
      BossID: {lookup: Employee, from: Boss}

steps:
  - transaction: People
    steps:
      - validate: Employee
        where: Salary < 0
        message: "Salary {Salary} is negative"
      - apply: Department
      - apply: Employee
