job: organisation
id: 1 # dtu /DTUCfgID=1 /build /import /execute
description: Load the positions, people, hierarchy and units of Wolkenwerk, a fictional company.
tags: [sample, import]

datasources:
  hr: sqlite:///../../databases/organisation.db

language: 2 # German
default_language: 1

sources:
  People:
    file: inbox/people.csv
    fields: {Code: text, Name: text, Status: text, City: text}
  Positions:
    file: inbox/positions.csv
    fields: {Code: text, Title: text, Parent: text, Rank: integer, Division: text, Department: text}
  Assignments:
    file: inbox/assignments.csv
    fields: {Emp: text, Pos: text, MainHolder: boolean, MainPosition: boolean}

staging:
  Status: {table: tStatusEmp, key: [Code], language_field: SysLID}
  Employee:
    table: tEmployee
    key: [GlobalEmpCode]
    from: People
    null_overwrite: false # a blank keeps what the application has stored
    fields:
      GlobalEmpCode: Code
      LastName: Name
      StatusEmpID: {lookup: Status, from: Status, auto_add: true}
    one_to_one:
      tEmployeeAddress: {fields: {City: City}}
  Position:
    table: tPosition
    key: [GlobalPosCode]
    from: Positions
    fields: {GlobalPosCode: Code, Title: Title}
  Slot:
    table: tSlot
    key: [PID, PosID]
    handler: slots
    work_history: true
    from: Assignments
    fields:
      PID: {lookup: Employee, from: Emp} # empty: the position is vacant
      PosID: {lookup: Position, from: Pos} # empty: the employee is unassigned
      IsPrimaryEmp: MainHolder
      IsPrimaryPos: MainPosition
      DTUUnassign: {value: true}
  PosRelation:
    table: tPosRelation
    key: [PosID, PosHierID]
    handler: position_relations
    from: Positions
    fields:
      PosID: {lookup: Position, from: Code}
      PosHierID: {value: -1} # the direct hierarchy
      ParentPosID: {lookup: Position, from: Parent, null_overwrite: true} # empty: at the top
      PeerOrder: Rank
  PosUnit:
    table: tPosUnitTypeSlot
    key: [PosID]
    handler: units
    from: Positions
    null_overwrite: true # empty: the position has no unit of that type
    fields:
      PosID: {lookup: Position, from: Code}
      Unit1: {from: Division, unit_type: 1, auto_add: true}
      Unit2: {from: Department, unit_type: 2, parent: Unit1, auto_add: true}
