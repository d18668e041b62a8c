-- Written by tests/released/make.py on 2026-12-31
BEGIN TRANSACTION;
CREATE TABLE "KNA1" ("KUNNR" varchar(10) NOT NULL, "NAME1" varchar(35), "LAND1" varchar(3), "KTOKD" varchar(4), "ZSOURCE" varchar(128), PRIMARY KEY ("KUNNR"));
INSERT INTO "KNA1" VALUES('0001','HAMMER','DE','0001','ERP');
INSERT INTO "KNA1" VALUES('0002','FJELLBEKK','NO','0001','ERP');
CREATE TABLE "KNA1_ERP" ("id" VARCHAR(10) NOT NULL, "name" VARCHAR(20), "country" VARCHAR(20), "KUNNR" TEXT, "NAME1" TEXT, "LAND1" TEXT, "KTOKD" TEXT, "ZWHY_LAND1" TEXT, "ZSOURCE" varchar(128), "ZHELD" TEXT, "ZROW" bigint, PRIMARY KEY ("id"));
INSERT INTO "KNA1_ERP" VALUES('0001','Hammer','Germany','0001','HAMMER','DE','0001',NULL,'ERP',NULL,NULL);
INSERT INTO "KNA1_ERP" VALUES('0002','Fjellbekk','Norway','0002','FJELLBEKK','NO','0001',NULL,'ERP',NULL,NULL);
CREATE TABLE account (id INTEGER PRIMARY KEY, code VARCHAR(10) NOT NULL UNIQUE, balance INTEGER);
INSERT INTO "account" VALUES(1,'A1',107);
INSERT INTO "account" VALUES(2,'A2',207);
CREATE TABLE booking (id INTEGER PRIMARY KEY, code VARCHAR(10) NOT NULL UNIQUE, seats INTEGER);
INSERT INTO "booking" VALUES(1,'B1',1);
INSERT INTO "booking" VALUES(2,'B2',2);
INSERT INTO "booking" VALUES(3,'B3',3);
INSERT INTO "booking" VALUES(4,'B4',4);
CREATE TABLE card (code VARCHAR(10) PRIMARY KEY, account_id INTEGER NOT NULL REFERENCES account (id));
CREATE TABLE erp_customer (id VARCHAR(10) PRIMARY KEY, name VARCHAR(20), country VARCHAR(20));
INSERT INTO "erp_customer" VALUES('0001','Hammer','Germany');
INSERT INTO "erp_customer" VALUES('0002','Fjellbekk','Norway');
INSERT INTO "erp_customer" VALUES('0003','Test','Norway');
CREATE TABLE erp_stock (code VARCHAR(10), amount INTEGER, changed TIMESTAMP);
INSERT INTO "erp_stock" VALUES('bolt',10,'2020-01-01 10:00:00');
INSERT INTO "erp_stock" VALUES('nut',20,'2020-01-05 10:00:00');
INSERT INTO "erp_stock" VALUES('washer',30,'2020-01-09 10:00:00.250000');
CREATE TABLE person (
    id INTEGER PRIMARY KEY, code VARCHAR(10) NOT NULL UNIQUE, name VARCHAR(20), hired DATE,
    pay DECIMAL(8,2), unit_id INTEGER NOT NULL REFERENCES unit (id));
INSERT INTO "person" VALUES(1,'E1','Ann','2019-01-31',5200.75,2);
INSERT INTO "person" VALUES(2,'E2','Bo','2019-03-15',4000.25,2);
INSERT INTO "person" VALUES(3,'E3','Åse','2020-06-20',9500.25,1);
CREATE TABLE price (code VARCHAR(10) PRIMARY KEY, name VARCHAR(20), amount DECIMAL(8,2), since DATE);
INSERT INTO "price" VALUES('P1','Tea',1.25,'2020-01-01');
INSERT INTO "price" VALUES('P2','Café',2.5,'2020-01-02');
INSERT INTO "price" VALUES('P3','Milk',0.95,'2020-01-03');
CREATE TABLE stock (code VARCHAR(10) PRIMARY KEY, amount INTEGER);
INSERT INTO "stock" VALUES('bolt',10);
INSERT INTO "stock" VALUES('nut',20);
INSERT INTO "stock" VALUES('washer',30);
CREATE TABLE "tDTUAccount" ("code" TEXT, "balance" INTEGER, "DTUID" INTEGER PRIMARY KEY, "DTURow" INTEGER, "DTUIsGarbage" smallint DEFAULT 0, "DTUGarbageText" TEXT, "DTUNotedText" TEXT, "DTURejectedBy" TEXT);
INSERT INTO "tDTUAccount" VALUES('A1',100,1,2,0,NULL,NULL,NULL);
INSERT INTO "tDTUAccount" VALUES('A2',200,2,3,0,NULL,NULL,NULL);
CREATE TABLE "tDTUAccounts_Typed" ("Code" TEXT, "Balance" INTEGER, "Card" TEXT, "DTURow" INTEGER PRIMARY KEY, "DTUIsGarbage" smallint DEFAULT 0, "DTUGarbageText" TEXT, "DTUNotedText" TEXT, "DTURejectedBy" TEXT);
INSERT INTO "tDTUAccounts_Typed" VALUES('A1',100,'C1',2,0,NULL,NULL,NULL);
INSERT INTO "tDTUAccounts_Typed" VALUES('A2',200,'C2',3,0,NULL,NULL,NULL);
CREATE TABLE "tDTUAccounts_Untyped" ("Code" TEXT, "Balance" TEXT, "Card" TEXT, "DTURow" INTEGER PRIMARY KEY);
INSERT INTO "tDTUAccounts_Untyped" VALUES('A1','100','C1',2);
INSERT INTO "tDTUAccounts_Untyped" VALUES('A2','200','C2',3);
CREATE TABLE "tDTUBooking" ("code" TEXT, "seats" INTEGER, "DTUID" INTEGER PRIMARY KEY, "DTURow" INTEGER, "DTUIsGarbage" smallint DEFAULT 0, "DTUGarbageText" TEXT, "DTUNotedText" TEXT, "DTURejectedBy" TEXT);
INSERT INTO "tDTUBooking" VALUES('B1',1,1,2,0,NULL,NULL,NULL);
INSERT INTO "tDTUBooking" VALUES('B2',2,2,3,0,NULL,NULL,NULL);
INSERT INTO "tDTUBooking" VALUES('B3',3,3,5,0,NULL,NULL,NULL);
INSERT INTO "tDTUBooking" VALUES('B4',4,4,6,0,NULL,NULL,NULL);
INSERT INTO "tDTUBooking" VALUES('B5',5,5,7,0,NULL,NULL,NULL);
INSERT INTO "tDTUBooking" VALUES('B6',6,6,8,0,NULL,NULL,NULL);
INSERT INTO "tDTUBooking" VALUES('B7',7,7,9,0,NULL,NULL,NULL);
CREATE TABLE "tDTUBookings_Typed" ("Code" TEXT, "Seats" INTEGER, "DTURow" INTEGER PRIMARY KEY, "DTUIsGarbage" smallint DEFAULT 0, "DTUGarbageText" TEXT, "DTUNotedText" TEXT, "DTURejectedBy" TEXT);
INSERT INTO "tDTUBookings_Typed" VALUES('B1',1,2,0,NULL,NULL,NULL);
INSERT INTO "tDTUBookings_Typed" VALUES('B2',2,3,0,NULL,NULL,NULL);
INSERT INTO "tDTUBookings_Typed" VALUES('BX',NULL,4,1,'Seats: not a number',NULL,'import_Bookings');
INSERT INTO "tDTUBookings_Typed" VALUES('B3',3,5,0,NULL,NULL,NULL);
INSERT INTO "tDTUBookings_Typed" VALUES('B4',4,6,0,NULL,NULL,NULL);
INSERT INTO "tDTUBookings_Typed" VALUES('B5',5,7,0,NULL,NULL,NULL);
INSERT INTO "tDTUBookings_Typed" VALUES('B6',6,8,0,NULL,NULL,NULL);
INSERT INTO "tDTUBookings_Typed" VALUES('B7',7,9,0,NULL,NULL,NULL);
CREATE TABLE "tDTUBookings_Untyped" ("Code" TEXT, "Seats" TEXT, "DTURow" INTEGER PRIMARY KEY);
INSERT INTO "tDTUBookings_Untyped" VALUES('B1','1',2);
INSERT INTO "tDTUBookings_Untyped" VALUES('B2','2',3);
INSERT INTO "tDTUBookings_Untyped" VALUES('BX','many',4);
INSERT INTO "tDTUBookings_Untyped" VALUES('B3','3',5);
INSERT INTO "tDTUBookings_Untyped" VALUES('B4','4',6);
INSERT INTO "tDTUBookings_Untyped" VALUES('B5','5',7);
INSERT INTO "tDTUBookings_Untyped" VALUES('B6','6',8);
INSERT INTO "tDTUBookings_Untyped" VALUES('B7','7',9);
CREATE TABLE "tDTUCard" ("code" TEXT, "account_id" INTEGER, "account_id_code" TEXT, "DTUID" INTEGER PRIMARY KEY, "DTURow" INTEGER, "DTUIsGarbage" smallint DEFAULT 0, "DTUGarbageText" TEXT, "DTUNotedText" TEXT, "DTURejectedBy" TEXT);
INSERT INTO "tDTUCard" VALUES('C1',NULL,'A1',1,2,0,NULL,NULL,NULL);
INSERT INTO "tDTUCard" VALUES('C2',NULL,'A2',2,3,0,NULL,NULL,NULL);
CREATE TABLE "tDTUErp_Marks" ("DTURow" INTEGER PRIMARY KEY, "DTUMark" bigint, "DTUText" TEXT);
INSERT INTO "tDTUErp_Marks" VALUES(1,1,'str 2020-01-01 10:00:00');
INSERT INTO "tDTUErp_Marks" VALUES(2,2,'str 2020-01-05 10:00:00');
INSERT INTO "tDTUErp_Marks" VALUES(3,3,'str 2020-01-09 10:00:00.250000');
CREATE TABLE "tDTUErp_Typed" ("code" TEXT, "amount" INTEGER, "changed" DATETIME, "DTURow" INTEGER PRIMARY KEY, "DTUIsGarbage" smallint DEFAULT 0, "DTUGarbageText" TEXT, "DTUNotedText" TEXT, "DTURejectedBy" TEXT);
INSERT INTO "tDTUErp_Typed" VALUES('bolt',10,'2020-01-01 10:00:00',1,0,NULL,NULL,NULL);
INSERT INTO "tDTUErp_Typed" VALUES('nut',20,'2020-01-05 10:00:00',2,0,NULL,NULL,NULL);
INSERT INTO "tDTUErp_Typed" VALUES('washer',30,'2020-01-09 10:00:00.250000',3,0,NULL,NULL,NULL);
CREATE TABLE "tDTUErp_Untyped" ("code" TEXT, "amount" TEXT, "changed" TEXT, "DTURow" INTEGER PRIMARY KEY);
INSERT INTO "tDTUErp_Untyped" VALUES('bolt','10','2020-01-01 10:00:00',1);
INSERT INTO "tDTUErp_Untyped" VALUES('nut','20','2020-01-05 10:00:00',2);
INSERT INTO "tDTUErp_Untyped" VALUES('washer','30','2020-01-09 10:00:00.250000',3);
CREATE TABLE "tDTUPeople_Typed" ("Code" TEXT, "Name" TEXT, "Hired" DATE, "Pay" NUMERIC(8,2), "Unit" TEXT, "DTURow" INTEGER PRIMARY KEY, "DTUIsGarbage" smallint DEFAULT 0, "DTUGarbageText" TEXT, "DTUNotedText" TEXT, "DTURejectedBy" TEXT);
INSERT INTO "tDTUPeople_Typed" VALUES('E1','Ann','2019-01-31',5200.75,'Shop',2,0,NULL,NULL,NULL);
INSERT INTO "tDTUPeople_Typed" VALUES('E2','Bo','2019-03-15',4000.25,'Shop',3,0,NULL,NULL,NULL);
INSERT INTO "tDTUPeople_Typed" VALUES('E3','Åse','2020-06-20',9500.25,'HQ',4,0,NULL,NULL,NULL);
INSERT INTO "tDTUPeople_Typed" VALUES('E4','Di','2020-02-01',3000.5,'Lab',5,0,NULL,NULL,NULL);
INSERT INTO "tDTUPeople_Typed" VALUES('E5','Eve',NULL,3100.25,'HQ',6,1,'Hired: not a date with the day first',NULL,'import_People');
INSERT INTO "tDTUPeople_Typed" VALUES(NULL,NULL,NULL,NULL,NULL,7,1,'has too many fields: the header has 5',NULL,'import_People');
CREATE TABLE "tDTUPeople_Untyped" ("Code" TEXT, "Name" TEXT, "Hired" TEXT, "Pay" TEXT, "Unit" TEXT, "DTURow" INTEGER PRIMARY KEY);
INSERT INTO "tDTUPeople_Untyped" VALUES('E1','Ann','31.01.2019','5200,75','Shop',2);
INSERT INTO "tDTUPeople_Untyped" VALUES('E2','Bo','15.03.2019','4000,25','Shop',3);
INSERT INTO "tDTUPeople_Untyped" VALUES('E3','Åse','20.06.2020','9500,25','HQ',4);
INSERT INTO "tDTUPeople_Untyped" VALUES('E4','Di','01.02.2020','3000,50','Lab',5);
INSERT INTO "tDTUPeople_Untyped" VALUES('E5','Eve','soon','3100,25','HQ',6);
INSERT INTO "tDTUPeople_Untyped" VALUES('E6','Fay','03.04.2020','3200,25','HQ',7);
CREATE TABLE "tDTUPerson" ("code" TEXT, "name" TEXT, "hired" DATE, "pay" NUMERIC(8,2), "unit_id" INTEGER, "unit_id_code" TEXT, "DTUID" INTEGER PRIMARY KEY, "DTURow" INTEGER, "DTUIsGarbage" smallint DEFAULT 0, "DTUGarbageText" TEXT, "DTUNotedText" TEXT, "DTURejectedBy" TEXT);
INSERT INTO "tDTUPerson" VALUES('E1','Ann','2019-01-31',5200.75,NULL,'Shop',1,2,0,NULL,NULL,NULL);
INSERT INTO "tDTUPerson" VALUES('E2','Bo','2019-03-15',4000.25,NULL,'Shop',2,3,0,NULL,NULL,NULL);
INSERT INTO "tDTUPerson" VALUES('E3','Åse','2020-06-20',9500.25,NULL,'HQ',3,4,0,'pay: the pay is high','pay: the pay is high',NULL);
INSERT INTO "tDTUPerson" VALUES('E4','Di','2020-02-01',3000.5,NULL,'Lab',4,5,1,'unit_id: is not found in unit','unit_id: is not found in unit','transaction_Load');
CREATE TABLE "tDTUPrice" ("code" TEXT, "name" TEXT, "amount" NUMERIC(8,2), "since" DATE, "DTUID" INTEGER PRIMARY KEY, "DTURow" INTEGER, "DTUIsGarbage" smallint DEFAULT 0, "DTUGarbageText" TEXT, "DTUNotedText" TEXT, "DTURejectedBy" TEXT);
INSERT INTO "tDTUPrice" VALUES('P3','Milk',0.95,'2020-01-03',1,4,0,NULL,NULL,NULL);
CREATE TABLE "tDTUPrices_Marks" ("DTURow" INTEGER PRIMARY KEY, "DTUMark" bigint, "DTUText" TEXT);
INSERT INTO "tDTUPrices_Marks" VALUES(4,-2562540004520609258,NULL);
INSERT INTO "tDTUPrices_Marks" VALUES(5,-1040460884320052429,NULL);
CREATE TABLE "tDTUPrices_Skipped" ("Code" TEXT, "DTURow" INTEGER PRIMARY KEY);
CREATE TABLE "tDTUPrices_Typed" ("Code" TEXT, "Name" TEXT, "Amount" NUMERIC(8,2), "Since" DATE, "DTURow" INTEGER PRIMARY KEY, "DTUIsGarbage" smallint DEFAULT 0, "DTUGarbageText" TEXT, "DTUNotedText" TEXT, "DTURejectedBy" TEXT);
INSERT INTO "tDTUPrices_Typed" VALUES('P3','Milk',0.95,'2020-01-03',4,0,NULL,NULL,NULL);
INSERT INTO "tDTUPrices_Typed" VALUES('P4','Juice',NULL,'2020-01-04',5,1,'Amount: not a number',NULL,'import_Prices');
CREATE TABLE "tDTUPrices_Untyped" ("Code" TEXT, "Name" TEXT, "Amount" TEXT, "Since" TEXT, "DTURow" INTEGER PRIMARY KEY);
INSERT INTO "tDTUPrices_Untyped" VALUES('P3','Milk','0.95','2020-01-03',4);
INSERT INTO "tDTUPrices_Untyped" VALUES('P4','Juice','free','2020-01-04',5);
CREATE TABLE "tDTUStock" ("code" TEXT, "amount" INTEGER, "DTUID" INTEGER PRIMARY KEY, "DTURow" INTEGER, "DTUIsGarbage" smallint DEFAULT 0, "DTUGarbageText" TEXT, "DTUNotedText" TEXT, "DTURejectedBy" TEXT);
INSERT INTO "tDTUStock" VALUES('bolt',10,1,1,0,NULL,NULL,NULL);
INSERT INTO "tDTUStock" VALUES('nut',20,2,2,0,NULL,NULL,NULL);
INSERT INTO "tDTUStock" VALUES('washer',30,3,3,0,NULL,NULL,NULL);
CREATE TABLE "tzDTUAuditPreStagingData" ("RunID" INTEGER, "StepID" varchar(250), "Source" varchar(250), "FirstRow" INTEGER, "RowsRead" INTEGER, "Rejected" INTEGER, "Skipped" INTEGER, "FromWatermark" INTEGER, "CaptureID" INTEGER);
INSERT INTO "tzDTUAuditPreStagingData" VALUES(1,'import_People','People',0,2,0,NULL,NULL,NULL);
INSERT INTO "tzDTUAuditPreStagingData" VALUES(2,'import_People','People',0,1,0,NULL,NULL,NULL);
INSERT INTO "tzDTUAuditPreStagingData" VALUES(3,'import_People','People',0,6,2,NULL,NULL,NULL);
INSERT INTO "tzDTUAuditPreStagingData" VALUES(4,'import_Prices','Prices',0,3,0,0,NULL,3703127188134352630);
INSERT INTO "tzDTUAuditPreStagingData" VALUES(5,'import_Prices','Prices',0,4,1,2,NULL,1699902587807857833);
INSERT INTO "tzDTUAuditPreStagingData" VALUES(6,'import_Erp','Erp',0,3,0,NULL,0,2596462265599369528);
INSERT INTO "tzDTUAuditPreStagingData" VALUES(7,'import_Accounts','Accounts',0,2,0,NULL,NULL,NULL);
INSERT INTO "tzDTUAuditPreStagingData" VALUES(8,'import_Bookings','Bookings',0,8,1,NULL,NULL,NULL);
CREATE TABLE "tzDTUAuditStagingData" ("RunID" INTEGER, "StepID" varchar(250), "Staging" varchar(250), "WorkTable" varchar(250), "Applied" INTEGER, "RowsRead" INTEGER, "Staged" INTEGER, "LeftOut" INTEGER, "Rejected" INTEGER, "Inserted" INTEGER, "Updated" INTEGER, "Unchanged" INTEGER);
INSERT INTO "tzDTUAuditStagingData" VALUES(1,'fill_Person','Person','tDTUPerson',0,2,2,0,0,NULL,NULL,0);
INSERT INTO "tzDTUAuditStagingData" VALUES(1,'transaction_Load','Person','tDTUPerson',1,2,2,0,0,2,0,0);
INSERT INTO "tzDTUAuditStagingData" VALUES(2,'fill_Person','Person','tDTUPerson',0,1,1,0,0,NULL,NULL,0);
INSERT INTO "tzDTUAuditStagingData" VALUES(2,'transaction_Load','Person','tDTUPerson',1,1,1,0,0,0,1,0);
INSERT INTO "tzDTUAuditStagingData" VALUES(3,'fill_Person','Person','tDTUPerson',0,6,4,0,2,NULL,NULL,0);
INSERT INTO "tzDTUAuditStagingData" VALUES(3,'transaction_Load','Person','tDTUPerson',1,6,4,0,3,1,1,1);
INSERT INTO "tzDTUAuditStagingData" VALUES(4,'fill_Price','Price','tDTUPrice',0,3,3,0,0,NULL,NULL,0);
INSERT INTO "tzDTUAuditStagingData" VALUES(4,'transaction_all','Price','tDTUPrice',1,3,3,0,0,3,0,0);
INSERT INTO "tzDTUAuditStagingData" VALUES(5,'fill_Price','Price','tDTUPrice',0,4,3,0,1,NULL,NULL,2);
INSERT INTO "tzDTUAuditStagingData" VALUES(5,'transaction_all','Price','tDTUPrice',1,4,3,0,1,0,1,2);
INSERT INTO "tzDTUAuditStagingData" VALUES(6,'fill_Stock','Stock','tDTUStock',0,3,3,0,0,NULL,NULL,0);
INSERT INTO "tzDTUAuditStagingData" VALUES(6,'transaction_all','Stock','tDTUStock',1,3,3,0,0,3,0,0);
INSERT INTO "tzDTUAuditStagingData" VALUES(7,'fill_Account','Account','tDTUAccount',0,2,2,0,0,NULL,NULL,0);
INSERT INTO "tzDTUAuditStagingData" VALUES(7,'apply_Account','Account','tDTUAccount',1,2,2,0,0,2,0,0);
INSERT INTO "tzDTUAuditStagingData" VALUES(7,'fill_Card','Card','tDTUCard',0,2,2,0,0,NULL,NULL,0);
INSERT INTO "tzDTUAuditStagingData" VALUES(8,'fill_Booking','Booking','tDTUBooking',0,8,7,0,1,NULL,NULL,0);
INSERT INTO "tzDTUAuditStagingData" VALUES(8,'transaction_all','Booking','tDTUBooking',2,8,7,0,1,4,0,0);
INSERT INTO "tzDTUAuditStagingData" VALUES(9,'KNA1_ERP_insert_target','KNA1_ERP','KNA1_ERP',1,2,2,0,0,2,NULL,NULL);
CREATE TABLE "tzDTUAuditTableData" ("RunID" INTEGER, "StepID" varchar(250), "TableName" varchar(250), "Cause" varchar(250), "Attempt" INTEGER, "Inserted" INTEGER, "Updated" INTEGER, "Deleted" INTEGER);
INSERT INTO "tzDTUAuditTableData" VALUES(1,'transaction_Load','person','apply',1,2,0,0);
INSERT INTO "tzDTUAuditTableData" VALUES(2,'transaction_Load','person','apply',1,0,1,0);
INSERT INTO "tzDTUAuditTableData" VALUES(3,'transaction_Load','person','apply',1,1,1,0);
INSERT INTO "tzDTUAuditTableData" VALUES(4,'transaction_all','price','apply',1,3,0,0);
INSERT INTO "tzDTUAuditTableData" VALUES(5,'transaction_all','price','apply',1,0,1,0);
INSERT INTO "tzDTUAuditTableData" VALUES(6,'transaction_all','stock','apply',1,3,0,0);
INSERT INTO "tzDTUAuditTableData" VALUES(7,'apply_Account','account','apply',1,2,0,0);
INSERT INTO "tzDTUAuditTableData" VALUES(8,'transaction_all','booking','apply',1,2,0,0);
INSERT INTO "tzDTUAuditTableData" VALUES(8,'transaction_all','booking','apply',1,2,0,0);
INSERT INTO "tzDTUAuditTableData" VALUES(9,'KNA1_ERP_delete_target','KNA1','mapping',1,0,0,0);
INSERT INTO "tzDTUAuditTableData" VALUES(9,'KNA1_ERP_insert_target','KNA1','mapping',1,2,0,0);
CREATE TABLE "tzDTUCapture" ("CaptureID" INTEGER NOT NULL, "Job" varchar(250), "Milestone" varchar(250), "Source" varchar(250), "IsCurrent" INTEGER, "IsSelective" INTEGER, "Fingerprint" varchar(250), "RowsFound" TEXT, "RowsLeft" TEXT, "Watermark" TEXT, PRIMARY KEY ("CaptureID"));
INSERT INTO "tzDTUCapture" VALUES(1699902587807857833,'prices','default','Prices',1,1,'15dfb281aaf6170754d206dac06ac3fbeb7f4749e0f04e03faa9a7cf9fbd97e6','{"Price": 3}','{"Price": 3}',NULL);
INSERT INTO "tzDTUCapture" VALUES(2596462265599369528,'stock','default','Erp',1,0,'1d3c6b30d57352635badc5fab07c9b0377501e9173e745149f0cdc13e275d8ce','{"Stock": 0}','{"Stock": 3}','str 2020-01-09 10:00:00.250000');
CREATE TABLE "tzDTUCaptureHashes" ("CaptureID" INTEGER, "WereApplied" INTEGER, "Hashes" TEXT);
INSERT INTO "tzDTUCaptureHashes" VALUES(1699902587807857833,0,'T/j5DAcEOMYKshY7RsD6ew==');
INSERT INTO "tzDTUCaptureHashes" VALUES(1699902587807857833,1,'FjrSW3EHcNw=');
CREATE TABLE "tzDTUChangeSet" ("RunID" INTEGER, "StepID" varchar(250), "SetID" INTEGER, "Place" INTEGER, "Action" varchar(250), "HistoryTable" varchar(250), "Layout" TEXT, "RowsChanged" INTEGER, "IsWhole" INTEGER, "FiredTriggers" INTEGER);
INSERT INTO "tzDTUChangeSet" VALUES(1,'transaction_Load',1412418600057085339,1,'insert','tzDTUHistory_person_34b0f76b42','{"path": ["person"], "columns": ["id", "code", "name", "hired", "pay", "unit_id"], "identity": ["id"], "written": ["code", "name", "hired", "pay", "unit_id"], "label": ["code"]}',2,1,0);
INSERT INTO "tzDTUChangeSet" VALUES(2,'transaction_Load',3254559602376059827,1,'update','tzDTUHistory_person_fe90d53999','{"path": ["person"], "columns": ["id", "code", "name", "hired", "pay", "unit_id"], "identity": ["id"], "written": ["name"], "label": ["code"]}',1,1,0);
INSERT INTO "tzDTUChangeSet" VALUES(3,'transaction_Load',1574159286797139876,1,'insert','tzDTUHistory_person_34b0f76b42','{"path": ["person"], "columns": ["id", "code", "name", "hired", "pay", "unit_id"], "identity": ["id"], "written": ["code", "name", "hired", "pay", "unit_id"], "label": ["code"]}',1,1,0);
INSERT INTO "tzDTUChangeSet" VALUES(3,'transaction_Load',2047071774648337606,2,'update','tzDTUHistory_person_fe90d53999','{"path": ["person"], "columns": ["id", "code", "name", "hired", "pay", "unit_id"], "identity": ["id"], "written": ["pay", "unit_id"], "label": ["code"]}',1,1,0);
INSERT INTO "tzDTUChangeSet" VALUES(4,'transaction_all',980505223905010323,1,'insert','tzDTUHistory_price_12190d994c','{"path": ["price"], "columns": ["code", "name", "amount", "since"], "identity": ["code"], "written": ["code", "name", "amount", "since"], "label": ["code"]}',3,1,0);
INSERT INTO "tzDTUChangeSet" VALUES(5,'transaction_all',3882017489582457089,1,'update','tzDTUHistory_price_c17a334c9b','{"path": ["price"], "columns": ["code", "name", "amount", "since"], "identity": ["code"], "written": ["amount"], "label": ["code"]}',1,1,0);
INSERT INTO "tzDTUChangeSet" VALUES(6,'transaction_all',1905915023182483817,1,'insert','tzDTUHistory_stock_b498adc225','{"path": ["stock"], "columns": ["code", "amount"], "identity": ["code"], "written": ["code", "amount"], "label": ["code"]}',3,1,0);
INSERT INTO "tzDTUChangeSet" VALUES(7,'apply_Account',1196837745516274387,1,'insert','tzDTUHistory_account_81e828f7c2','{"path": ["account"], "columns": ["id", "code", "balance"], "identity": ["id"], "written": ["code", "balance"], "label": ["code"]}',2,1,0);
INSERT INTO "tzDTUChangeSet" VALUES(7,'sql_UPDATE_account',NULL,0,'unseen',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "tzDTUChangeSet" VALUES(8,'transaction_all',1352454457474879634,1,'insert','tzDTUHistory_booking_81b17ab3f2','{"path": ["booking"], "columns": ["id", "code", "seats"], "identity": ["id"], "written": ["code", "seats"], "label": ["code"]}',2,1,1);
INSERT INTO "tzDTUChangeSet" VALUES(8,'transaction_all',1264954884772677140,2,'insert','tzDTUHistory_booking_81b17ab3f2','{"path": ["booking"], "columns": ["id", "code", "seats"], "identity": ["id"], "written": ["code", "seats"], "label": ["code"]}',2,1,1);
CREATE TABLE "tzDTUFile" ("RunID" INTEGER, "StepID" varchar(250), "Source" varchar(250), "FirstRow" INTEGER, "Path" TEXT, "Bytes" INTEGER, "Modified" DATETIME, "Checksum" varchar(250), "RowsRead" INTEGER, "MissingFields" TEXT, "ArchivedAs" TEXT, "Spelling" TEXT);
INSERT INTO "tzDTUFile" VALUES(1,'import_People','People',0,'/srv/jobs/people.csv',84,'2026-12-31 13:03:38.258083','7e0f45b840fd32c45a1b6e37b128d9028a38e22b7edb031043863904c60e747d',2,NULL,NULL,'{"fields": ["Code", "Name", "Hired", "Pay", "Unit"], "entry": 0, "signs": {"Hired": "day", "Pay": ","}, "native": {}}');
INSERT INTO "tzDTUFile" VALUES(2,'import_People','People',0,'/srv/jobs/people.csv',56,'2026-12-31 13:03:40.721212','5f4adafa326365bbfee69771149d97d3a113e30272e360a935a81bc77f193253',1,NULL,NULL,'{"fields": ["Code", "Name", "Hired", "Pay", "Unit"], "entry": 0, "signs": {"Hired": "day", "Pay": ","}, "native": {}}');
INSERT INTO "tzDTUFile" VALUES(3,'import_People','People',0,'/srv/jobs/people.csv',205,'2026-12-31 13:03:41.096813','2633ce5ee7d6bd8012489af0551e025114a21ed2b1754220583b859a662835e2',6,NULL,NULL,'{"fields": ["Code", "Name", "Hired", "Pay", "Unit"], "entry": 0, "signs": {"Hired": "day", "Pay": ","}, "native": {}}');
INSERT INTO "tzDTUFile" VALUES(4,'import_Prices','Prices',0,'/srv/jobs/prices.csv',95,'2026-12-31 13:03:41.945514','886979791ae48fb7d2146ddcdbf7b7defb611fe1685442996dacf4aabebf63e4',3,NULL,NULL,'{"fields": ["Code", "Name", "Amount", "Since"], "entry": 0, "signs": {"Amount": "."}, "native": {}}');
INSERT INTO "tzDTUFile" VALUES(5,'import_Prices','Prices',0,'/srv/jobs/prices.csv',120,'2026-12-31 13:03:42.202887','32dd946054ace503020e2a294dc5d212bae30081ca75168924e9baa55d53fa84',4,NULL,NULL,'{"fields": ["Code", "Name", "Amount", "Since"], "entry": 0, "signs": {"Amount": "."}, "native": {}}');
INSERT INTO "tzDTUFile" VALUES(6,'import_Erp','Erp',0,'query Erp',NULL,NULL,NULL,3,NULL,NULL,'{"fields": ["code", "amount", "changed"], "entry": null, "signs": {}, "native": {"amount": "."}}');
INSERT INTO "tzDTUFile" VALUES(7,'import_Accounts','Accounts',0,'/srv/jobs/accounts.csv',38,'2026-12-31 13:03:38.100961','a6915781d487c71d5ab7d41d4a1b3d65809b351a9bf3ef2527efe7ae8ed35e34',2,NULL,NULL,'{"fields": ["Code", "Balance", "Card"], "entry": 0, "signs": {}, "native": {}}');
INSERT INTO "tzDTUFile" VALUES(8,'import_Bookings','Bookings',0,'/srv/jobs/bookings.csv',54,'2026-12-31 13:03:38.100447','5b4da2f4b083d2ec5d283b4d091c5c3d25599241497c28bd3416663e5720d026',8,NULL,NULL,'{"fields": ["Code", "Seats"], "entry": 0, "signs": {}, "native": {}}');
CREATE TABLE "tzDTUFlow" ("RunID" INTEGER, "StepID" varchar(250), "Target" varchar(250), "Source" varchar(250), "Stage" varchar(250), "RowsCounted" INTEGER);
INSERT INTO "tzDTUFlow" VALUES(9,'KNA1_ERP_insert','KNA1','ERP','read',2);
INSERT INTO "tzDTUFlow" VALUES(9,'KNA1_ERP_insert','KNA1','ERP','left_out',0);
INSERT INTO "tzDTUFlow" VALUES(9,'KNA1_ERP_insert_target','KNA1','ERP','held_back',0);
INSERT INTO "tzDTUFlow" VALUES(9,'KNA1_ERP_insert_target','KNA1','ERP','loaded',2);
INSERT INTO "tzDTUFlow" VALUES(9,'KNA1_export','KNA1','ERP','exported',2);
CREATE TABLE "tzDTUHistory_account_81e828f7c2" ("DTUSet" bigint, "DTUSide" smallint, "DTURow" bigint, "K0" INTEGER, "V0" INTEGER, "V1" VARCHAR(10), "V2" INTEGER);
INSERT INTO "tzDTUHistory_account_81e828f7c2" VALUES(1196837745516274387,1,2,1,1,'A1',100);
INSERT INTO "tzDTUHistory_account_81e828f7c2" VALUES(1196837745516274387,1,3,2,2,'A2',200);
CREATE TABLE "tzDTUHistory_booking_81b17ab3f2" ("DTUSet" bigint, "DTUSide" smallint, "DTURow" bigint, "K0" INTEGER, "V0" INTEGER, "V1" VARCHAR(10), "V2" INTEGER);
INSERT INTO "tzDTUHistory_booking_81b17ab3f2" VALUES(1352454457474879634,1,2,1,1,'B1',1);
INSERT INTO "tzDTUHistory_booking_81b17ab3f2" VALUES(1352454457474879634,1,3,2,2,'B2',2);
INSERT INTO "tzDTUHistory_booking_81b17ab3f2" VALUES(1264954884772677140,1,5,3,3,'B3',3);
INSERT INTO "tzDTUHistory_booking_81b17ab3f2" VALUES(1264954884772677140,1,6,4,4,'B4',4);
CREATE TABLE "tzDTUHistory_person_34b0f76b42" ("DTUSet" bigint, "DTUSide" smallint, "DTURow" bigint, "K0" INTEGER, "V0" INTEGER, "V1" VARCHAR(10), "V2" VARCHAR(20), "V3" DATE, "V4" DECIMAL(8,2), "V5" INTEGER);
INSERT INTO "tzDTUHistory_person_34b0f76b42" VALUES(1412418600057085339,1,2,1,1,'E1','Ann','2019-01-31',5000.5,1);
INSERT INTO "tzDTUHistory_person_34b0f76b42" VALUES(1412418600057085339,1,3,2,2,'E2','Bo','2019-03-15',4000.25,2);
INSERT INTO "tzDTUHistory_person_34b0f76b42" VALUES(1574159286797139876,1,4,3,3,'E3','Åse','2020-06-20',9500.25,1);
CREATE TABLE "tzDTUHistory_person_fe90d53999" ("DTUSet" bigint, "DTUSide" smallint, "DTURow" bigint, "K0" INTEGER, "V0" INTEGER, "V1" VARCHAR(10), "V2" VARCHAR(20), "V3" DATE, "V4" DECIMAL(8,2), "V5" INTEGER);
INSERT INTO "tzDTUHistory_person_fe90d53999" VALUES(3254559602376059827,0,NULL,1,NULL,NULL,'Ann',NULL,NULL,NULL);
INSERT INTO "tzDTUHistory_person_fe90d53999" VALUES(3254559602376059827,1,2,1,NULL,'E1','Wrong',NULL,NULL,NULL);
INSERT INTO "tzDTUHistory_person_fe90d53999" VALUES(2047071774648337606,0,NULL,1,NULL,NULL,NULL,NULL,5000.5,1);
INSERT INTO "tzDTUHistory_person_fe90d53999" VALUES(2047071774648337606,1,2,1,NULL,'E1',NULL,NULL,5200.75,2);
CREATE TABLE "tzDTUHistory_price_12190d994c" ("DTUSet" bigint, "DTUSide" smallint, "DTURow" bigint, "K0" VARCHAR(10), "V0" VARCHAR(10), "V1" VARCHAR(20), "V2" DECIMAL(8,2), "V3" DATE);
INSERT INTO "tzDTUHistory_price_12190d994c" VALUES(980505223905010323,1,2,'P1','P1','Tea',1.25,'2020-01-01');
INSERT INTO "tzDTUHistory_price_12190d994c" VALUES(980505223905010323,1,3,'P2','P2','Café',2.5,'2020-01-02');
INSERT INTO "tzDTUHistory_price_12190d994c" VALUES(980505223905010323,1,4,'P3','P3','Milk',0.75,'2020-01-03');
CREATE TABLE "tzDTUHistory_price_c17a334c9b" ("DTUSet" bigint, "DTUSide" smallint, "DTURow" bigint, "K0" VARCHAR(10), "V0" VARCHAR(10), "V1" VARCHAR(20), "V2" DECIMAL(8,2), "V3" DATE);
INSERT INTO "tzDTUHistory_price_c17a334c9b" VALUES(3882017489582457089,0,NULL,'P3',NULL,NULL,0.75,NULL);
INSERT INTO "tzDTUHistory_price_c17a334c9b" VALUES(3882017489582457089,1,4,'P3','P3',NULL,0.95,NULL);
CREATE TABLE "tzDTUHistory_stock_b498adc225" ("DTUSet" bigint, "DTUSide" smallint, "DTURow" bigint, "K0" VARCHAR(10), "V0" VARCHAR(10), "V1" INTEGER);
INSERT INTO "tzDTUHistory_stock_b498adc225" VALUES(1905915023182483817,1,1,'bolt','bolt',10);
INSERT INTO "tzDTUHistory_stock_b498adc225" VALUES(1905915023182483817,1,2,'nut','nut',20);
INSERT INTO "tzDTUHistory_stock_b498adc225" VALUES(1905915023182483817,1,3,'washer','washer',30);
CREATE TABLE "tzDTUJournal" ("FormatVersion" INTEGER, "LastRunID" INTEGER);
INSERT INTO "tzDTUJournal" VALUES(1,9);
CREATE TABLE "tzDTULease" ("Name" varchar(250) NOT NULL, "RunID" INTEGER, PRIMARY KEY ("Name"));
INSERT INTO "tzDTULease" VALUES('job people',3);
INSERT INTO "tzDTULease" VALUES('tdtupeople_untyped',3);
INSERT INTO "tzDTULease" VALUES('tdtupeople_typed',3);
INSERT INTO "tzDTULease" VALUES('tdtuperson',3);
INSERT INTO "tzDTULease" VALUES('job prices',5);
INSERT INTO "tzDTULease" VALUES('tdtuprices_untyped',5);
INSERT INTO "tzDTULease" VALUES('tdtuprices_typed',5);
INSERT INTO "tzDTULease" VALUES('tdtuprices_marks',5);
INSERT INTO "tzDTULease" VALUES('tdtuprices_skipped',5);
INSERT INTO "tzDTULease" VALUES('tdtuprice',5);
INSERT INTO "tzDTULease" VALUES('job stock',6);
INSERT INTO "tzDTULease" VALUES('tdtuerp_untyped',6);
INSERT INTO "tzDTULease" VALUES('tdtuerp_typed',6);
INSERT INTO "tzDTULease" VALUES('tdtuerp_marks',6);
INSERT INTO "tzDTULease" VALUES('tdtustock',6);
INSERT INTO "tzDTULease" VALUES('job accounts',7);
INSERT INTO "tzDTULease" VALUES('tdtuaccounts_untyped',7);
INSERT INTO "tzDTULease" VALUES('tdtuaccounts_typed',7);
INSERT INTO "tzDTULease" VALUES('tdtuaccount',7);
INSERT INTO "tzDTULease" VALUES('tdtucard',7);
INSERT INTO "tzDTULease" VALUES('job bookings',8);
INSERT INTO "tzDTULease" VALUES('tdtubookings_untyped',8);
INSERT INTO "tzDTULease" VALUES('tdtubookings_typed',8);
INSERT INTO "tzDTULease" VALUES('tdtubooking',8);
INSERT INTO "tzDTULease" VALUES('job customers',9);
INSERT INTO "tzDTULease" VALUES('kna1',9);
INSERT INTO "tzDTULease" VALUES('kna1_erp',9);
CREATE TABLE "tzDTULog" ("RunID" INTEGER NOT NULL, "Job" varchar(250), "JobNumber" INTEGER, "Milestone" varchar(250), "Language" INTEGER, "Origin" TEXT, "Request" TEXT, "Started" DATETIME, "Heartbeat" DATETIME, "Ended" DATETIME, "Outcome" varchar(250), "Error" TEXT, "Attended" INTEGER, "Abandoned" INTEGER, "TakenOverBy" INTEGER, "ChangedData" INTEGER, "Undone" TEXT, PRIMARY KEY ("RunID"));
INSERT INTO "tzDTULog" VALUES(1,'people',NULL,'default',NULL,'dtu run by ann@example','{"variables": {}, "only": null, "breakpoints": [], "phases": null, "files": {}, "full": false}','2026-12-31 13:03:40.254529','2026-12-31 13:03:40.685992','2026-12-31 13:03:40.694295','clean',NULL,0,0,2,1,NULL);
INSERT INTO "tzDTULog" VALUES(2,'people',NULL,'default',NULL,'dtu run by ann@example','{"variables": {}, "only": null, "breakpoints": [], "phases": null, "files": {}, "full": false}','2026-12-31 13:03:40.754635','2026-12-31 13:03:40.963361','2026-12-31 13:03:40.978048','clean',NULL,0,0,3,1,'on 2026-12-31 13:03 UTC by ann@example');
INSERT INTO "tzDTULog" VALUES(3,'people',NULL,'default',NULL,'dtu run by ann@example','{"variables": {}, "only": null, "breakpoints": [], "phases": null, "files": {}, "full": false}','2026-12-31 13:03:41.123205','2026-12-31 13:03:41.885139','2026-12-31 13:03:41.906646','rejects','3 rows are rejected, more than `accept: 0` allows.',0,0,NULL,1,NULL);
INSERT INTO "tzDTULog" VALUES(4,'prices',NULL,'default',NULL,'dtu run by ann@example','{"variables": {}, "only": null, "breakpoints": [], "phases": null, "files": {}, "full": false}','2026-12-31 13:03:41.968639','2026-12-31 13:03:42.156654','2026-12-31 13:03:42.171560','clean',NULL,0,0,5,1,NULL);
INSERT INTO "tzDTULog" VALUES(5,'prices',NULL,'default',NULL,'dtu run by ann@example','{"variables": {}, "only": null, "breakpoints": [], "phases": null, "files": {}, "full": false}','2026-12-31 13:03:42.231020','2026-12-31 13:03:42.699214','2026-12-31 13:03:42.717074','warnings',NULL,0,0,NULL,1,NULL);
INSERT INTO "tzDTULog" VALUES(6,'stock',NULL,'default',NULL,'dtu run by ann@example','{"variables": {}, "only": null, "breakpoints": [], "phases": null, "files": {}, "full": false}','2026-12-31 13:03:42.773593','2026-12-31 13:03:42.940768','2026-12-31 13:03:42.954574','clean',NULL,0,0,NULL,1,NULL);
INSERT INTO "tzDTULog" VALUES(7,'accounts',NULL,'default',NULL,'dtu run by ann@example','{"variables": {"bonus": 7}, "only": null, "breakpoints": [], "phases": null, "files": {}, "full": false}','2026-12-31 13:03:43.021585','2026-12-31 13:03:43.235730',NULL,NULL,NULL,0,0,NULL,1,NULL);
INSERT INTO "tzDTULog" VALUES(8,'bookings',NULL,'default',NULL,'dtu run by ann@example','{"variables": {}, "only": null, "breakpoints": [], "phases": null, "files": {}, "full": false}','2026-12-31 13:03:43.293220','2026-12-31 13:03:43.532710','2026-12-31 13:03:43.543647','failed','transaction_all: apply_Booking: sold out',0,0,NULL,1,NULL);
INSERT INTO "tzDTULog" VALUES(9,'customers',NULL,'mock1',NULL,'dtu run by ann@example','{"variables": {}, "only": null, "breakpoints": [], "phases": null, "files": {}, "full": false}','2026-12-31 13:03:43.650405','2026-12-31 13:03:43.856117','2026-12-31 13:03:43.878674','clean',NULL,0,0,NULL,1,NULL);
CREATE TABLE "tzDTUPartition" ("RunID" INTEGER, "StepID" varchar(250), "Place" INTEGER, "Files" TEXT, "Checksum" varchar(250));
CREATE TABLE "tzDTUProblem" ("RunID" INTEGER, "StepID" varchar(250), "Batch" INTEGER, "Severity" varchar(250), "WorkTable" varchar(250), "WorkRow" INTEGER, "DTURow" INTEGER, "Path" TEXT, "Field" TEXT, "Value" TEXT, "Reason" TEXT, "Message" TEXT, "Unresolved" INTEGER);
INSERT INTO "tzDTUProblem" VALUES(3,'import_People',0,'error','tDTUPeople_Typed',6,6,NULL,'Hired','soon','not a date with the day first',NULL,NULL);
INSERT INTO "tzDTUProblem" VALUES(3,'import_People',0,'error','tDTUPeople_Typed',7,7,NULL,NULL,'E6;Fay;03.04.2020;3200,25;HQ;surplus','has too many fields: the header has 5',NULL,NULL);
INSERT INTO "tzDTUProblem" VALUES(3,'transaction_Load',1,'warning','tDTUPerson',3,4,NULL,'pay','9500.25','the pay is high','the pay is high',NULL);
INSERT INTO "tzDTUProblem" VALUES(3,'transaction_Load',4,'error','tDTUPerson',4,5,NULL,'unit_id','Lab','is not found in unit',NULL,1);
INSERT INTO "tzDTUProblem" VALUES(5,'import_Prices',0,'error','tDTUPrices_Typed',5,5,NULL,'Amount','free','not a number',NULL,NULL);
INSERT INTO "tzDTUProblem" VALUES(8,'import_Bookings',0,'error','tDTUBookings_Typed',4,4,NULL,'Seats','many','not a number',NULL,NULL);
CREATE TABLE "tzDTURejectedRow" ("RunID" INTEGER, "StepID" varchar(250), "DTURow" INTEGER, "Cells" TEXT);
INSERT INTO "tzDTURejectedRow" VALUES(3,'import_People',6,'["E5", "Eve", "soon", "3100,25", "HQ"]');
INSERT INTO "tzDTURejectedRow" VALUES(3,'import_People',7,'["E6", "Fay", "03.04.2020", "3200,25", "HQ"]');
INSERT INTO "tzDTURejectedRow" VALUES(3,'transaction_Load',5,'["E4", "Di", "01.02.2020", "3000,50", "Lab"]');
INSERT INTO "tzDTURejectedRow" VALUES(5,'import_Prices',5,'["P4", "Juice", "free", "2020-01-04"]');
INSERT INTO "tzDTURejectedRow" VALUES(8,'import_Bookings',4,'["BX", "many"]');
CREATE TABLE "tzDTUResult" ("RunID" INTEGER, "StepID" varchar(250), "Name" varchar(250), "Level" varchar(250), "RowsFound" INTEGER, "Header" TEXT);
CREATE TABLE "tzDTUResultRow" ("RunID" INTEGER, "StepID" varchar(250), "Name" varchar(250), "Place" INTEGER, "Cells" TEXT);
CREATE TABLE "tzDTUStep" ("RunID" INTEGER NOT NULL, "StepID" varchar(250) NOT NULL, "Place" INTEGER, "State" varchar(250), "Attempt" INTEGER, "InDoubt" INTEGER, "AttemptInDoubt" INTEGER, "Acknowledged" INTEGER, "Fingerprint" varchar(250), "Started" DATETIME, "Seconds" REAL, "ReadSeconds" REAL, "ConvertSeconds" REAL, "WriteSeconds" REAL, "Progress" TEXT, "RowsAffected" INTEGER, "RowsSkipped" INTEGER, "Statements" TEXT, "Note" TEXT, "Answer" varchar(250), "AnsweredBy" TEXT, PRIMARY KEY ("RunID", "StepID"));
INSERT INTO "tzDTUStep" VALUES(1,'build',0,'complete',1,0,NULL,0,'e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855','2026-12-31 13:03:40.277639',1.95992200000318916864e-02,0.0,1.95992200000318916864e-02,0.0,NULL,0,0,NULL,NULL,NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(1,'import_People',1,'complete',1,0,NULL,0,'ab3f134e3aa853e24069f729c42d456896f2de84a8a7f398edb4e24c6e5b5c79','2026-12-31 13:03:40.308372',2.41169759999934285588e-01,1.3808370000106151565e-02,2.2709541999984139693e-01,2.65969999986737093423e-04,NULL,2,0,NULL,NULL,NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(1,'fill_Person',2,'complete',1,0,NULL,0,'4f374d6fad5b5a4c718bf77bd1fa662332b7872073f09e297026d0eeaab302ae','2026-12-31 13:03:40.557779',2.31195000000070649548e-02,0.0,1.80053000000270913006e-02,5.11419999997997365426e-03,NULL,2,0,NULL,NULL,NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(1,'transaction_Load',3,'complete',1,0,NULL,0,'e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855','2026-12-31 13:03:40.591700',8.51498700000092867413e-02,0.0,6.06817100000398568227e-02,2.44681599999694299186e-02,NULL,2,0,'INSERT INTO "person" ("code", "name", "hired", "pay", "unit_id") SELECT "dtu_scratch_1"."DTUValue0", "dtu_scratch_1"."DTUValue1", "dtu_scratch_1"."DTUValue2", "dtu_scratch_1"."DTUValue3", "dtu_scratch_1"."DTUValue4" 
FROM "dtu_scratch_1" 
WHERE "dtu_scratch_1"."DTUNew" = 1 AND "dtu_scratch_1"."DTUWave" = 0 ORDER BY coalesce("dtu_scratch_1"."DTURow", 0), "dtu_scratch_1"."DTUID"
-- 2 rows, 0.001 s',NULL,NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(1,'finalize',4,'complete',0,NULL,NULL,0,NULL,'2026-12-31 13:03:40.693477',0.0,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(2,'build',0,'complete',1,0,NULL,0,'e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855','2026-12-31 13:03:40.765715',2.93544300000121438643e-02,0.0,2.93544300000121438643e-02,0.0,NULL,0,0,NULL,NULL,NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(2,'import_People',1,'complete',1,0,NULL,0,'ab3f134e3aa853e24069f729c42d456896f2de84a8a7f398edb4e24c6e5b5c79','2026-12-31 13:03:40.805941',4.50394399999822780956e-02,1.34243400001423651702e-02,3.13370499998200102709e-02,2.78050000019902654458e-04,NULL,1,0,NULL,NULL,NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(2,'fill_Person',2,'complete',1,0,NULL,0,'4f374d6fad5b5a4c718bf77bd1fa662332b7872073f09e297026d0eeaab302ae','2026-12-31 13:03:40.861627',2.26366000000552958227e-02,0.0,2.16280199999800970545e-02,1.00858000007519876817e-03,NULL,1,0,NULL,NULL,NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(2,'transaction_Load',3,'complete',1,0,NULL,0,'e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855','2026-12-31 13:03:40.890325',6.24837799999795606709e-02,0.0,4.41607599999542799196e-02,1.83230200000252807513e-02,NULL,1,0,'UPDATE "person" SET "name"=CASE WHEN ("dtu_scratch_1"."DTUDiffers1" = 1) THEN "dtu_scratch_1"."DTUValue1" ELSE "person"."name" END FROM "dtu_scratch_1" WHERE "person"."id" = "dtu_scratch_1"."DTUOld0" AND "dtu_scratch_1"."DTUNew" != 1 AND "dtu_scratch_1"."DTUWrite" = 1 AND "dtu_scratch_1"."DTUWave" = 0
-- 1 rows, 0.001 s',NULL,NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(2,'finalize',4,'complete',0,NULL,NULL,0,NULL,'2026-12-31 13:03:40.977315',0.0,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(3,'build',0,'complete',1,0,NULL,0,'e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855','2026-12-31 13:03:41.131977',3.10233899999730056152e-02,0.0,3.10233899999730056152e-02,0.0,NULL,0,0,NULL,NULL,NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(3,'import_People',1,'complete',1,0,NULL,0,'ab3f134e3aa853e24069f729c42d456896f2de84a8a7f398edb4e24c6e5b5c79','2026-12-31 13:03:41.176209',0.553717479999932,1.92463899999211207614e-02,3.9411320000112937123e-02,0.495059769999898,NULL,6,0,NULL,NULL,NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(3,'fill_Person',2,'complete',1,0,NULL,0,'4f374d6fad5b5a4c718bf77bd1fa662332b7872073f09e297026d0eeaab302ae','2026-12-31 13:03:41.738014',1.61742000000231200829e-02,0.0,1.53526800000918228761e-02,8.21519999931297206786e-04,NULL,4,0,NULL,NULL,NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(3,'transaction_Load',3,'complete',1,0,NULL,0,'e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855','2026-12-31 13:03:41.764699',1.12295770000059746963e-01,5.2822399998149194289e-03,7.72724100003188141272e-02,2.97411199999260134064e-02,NULL,2,0,'INSERT INTO "person" ("code", "name", "hired", "pay", "unit_id") SELECT "dtu_scratch_1"."DTUValue0", "dtu_scratch_1"."DTUValue1", "dtu_scratch_1"."DTUValue2", "dtu_scratch_1"."DTUValue3", "dtu_scratch_1"."DTUValue4" 
FROM "dtu_scratch_1" 
WHERE "dtu_scratch_1"."DTUNew" = 1 AND "dtu_scratch_1"."DTUWave" = 0 ORDER BY coalesce("dtu_scratch_1"."DTURow", 0), "dtu_scratch_1"."DTUID"
-- 1 rows, 0.001 s

UPDATE "person" SET "pay"=CASE WHEN ("dtu_scratch_1"."DTUDiffers3" = 1) THEN "dtu_scratch_1"."DTUValue3" ELSE "person"."pay" END, "unit_id"=CASE WHEN ("dtu_scratch_1"."DTUDiffers4" = 1) THEN "dtu_scratch_1"."DTUValue4" ELSE "person"."unit_id" END FROM "dtu_scratch_1" WHERE "person"."id" = "dtu_scratch_1"."DTUOld0" AND "dtu_scratch_1"."DTUNew" != 1 AND "dtu_scratch_1"."DTUWrite" = 1 AND "dtu_scratch_1"."DTUWave" = 0
-- 1 rows, 0.003 s',NULL,NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(3,'finalize',4,'failed',0,NULL,NULL,0,NULL,'2026-12-31 13:03:41.905946',0.0,NULL,NULL,NULL,NULL,0,NULL,NULL,'3 rows are rejected, more than `accept: 0` allows.',NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(4,'build',0,'complete',1,0,NULL,0,'e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855','2026-12-31 13:03:41.983360',2.14113299999780792859e-02,0.0,2.14113299999780792859e-02,0.0,NULL,0,0,NULL,NULL,NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(4,'import_Prices',1,'complete',1,0,NULL,0,'3687f39fd0447c8a103eb5480fa6d64f57863ac93b5f0b5f9e7b66f8b0bf47eb','2026-12-31 13:03:42.016310',4.13518999999951120117e-02,3.61023999994358746335e-03,3.75679400000308305607e-02,0.000173720000020694,NULL,3,0,NULL,'all rows count as changed: nothing is remembered yet',NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(4,'fill_Price',2,'complete',1,0,NULL,0,'fc8f723eca1ff00e8a12701bb47c6c641774020e6d30ace2144bfe23373008fb','2026-12-31 13:03:42.069146',1.1603830000012749224e-02,0.0,1.08851700000514028943e-02,7.18659999961346329655e-04,NULL,3,0,NULL,NULL,NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(4,'transaction_all',3,'complete',1,0,NULL,0,'e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855','2026-12-31 13:03:42.090980',5.87123200000405631727e-02,6.59810000115612638183e-04,4.47093599998424906516e-02,1.33431500000824598828e-02,NULL,3,0,'INSERT INTO "price" ("code", "name", "amount", "since") SELECT "dtu_scratch_1"."DTUValue0", "dtu_scratch_1"."DTUValue1", "dtu_scratch_1"."DTUValue2", "dtu_scratch_1"."DTUValue3" 
FROM "dtu_scratch_1" 
WHERE "dtu_scratch_1"."DTUNew" = 1 AND "dtu_scratch_1"."DTUWave" = 0 ORDER BY coalesce("dtu_scratch_1"."DTURow", 0), "dtu_scratch_1"."DTUID"
-- 3 rows, 0.001 s',NULL,NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(4,'finalize',4,'complete',0,NULL,NULL,0,NULL,'2026-12-31 13:03:42.170873',0.0,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(5,'build',0,'complete',1,0,NULL,0,'e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855','2026-12-31 13:03:42.247828',3.28792899999825749546e-02,0.0,3.28792899999825749546e-02,0.0,NULL,0,0,NULL,NULL,NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(5,'import_Prices',1,'complete',1,0,NULL,0,'3687f39fd0447c8a103eb5480fa6d64f57863ac93b5f0b5f9e7b66f8b0bf47eb','2026-12-31 13:03:42.292141',7.21780500000477331923e-02,6.31684999984827300068e-03,6.49258100000906779314e-02,9.35390000108782260213e-04,NULL,4,2,NULL,'2 row(s) are as last applied',NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(5,'fill_Price',2,'complete',1,0,NULL,0,'fc8f723eca1ff00e8a12701bb47c6c641774020e6d30ace2144bfe23373008fb','2026-12-31 13:03:42.377966',1.15589299999783179373e-02,0.0,1.09068099999376499909e-02,0.000652120000040668,NULL,1,0,NULL,NULL,NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(5,'transaction_all',3,'complete',1,0,NULL,0,'e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855','2026-12-31 13:03:42.401470',2.88650430000075175485e-01,2.88338000007115624612e-03,2.72201730000006136834e-01,1.35653199999978824053e-02,NULL,1,0,'UPDATE "price" SET "amount"=CASE WHEN ("dtu_scratch_1"."DTUDiffers2" = 1) THEN "dtu_scratch_1"."DTUValue2" ELSE "price"."amount" END FROM "dtu_scratch_1" WHERE "price"."code" = "dtu_scratch_1"."DTUOld0" AND "dtu_scratch_1"."DTUNew" != 1 AND "dtu_scratch_1"."DTUWrite" = 1 AND "dtu_scratch_1"."DTUWave" = 0
-- 1 rows, 0.001 s',NULL,NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(5,'finalize',4,'complete',0,NULL,NULL,0,NULL,'2026-12-31 13:03:42.716394',0.0,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(6,'build',0,'complete',1,0,NULL,0,'e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855','2026-12-31 13:03:42.786126',1.77461200000834651291e-02,0.0,1.77461200000834651291e-02,0.0,NULL,0,0,NULL,NULL,NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(6,'import_Erp',1,'complete',1,0,NULL,0,'d9973dc9992f06929c2c5e98bf7e53b9ea95dc3f9a1b38ec2d52ba1efc5cd988','2026-12-31 13:03:42.812771',3.88866299999790498987e-02,3.42190999981539789587e-03,3.51909100003240382648e-02,2.73809999839613738004e-04,NULL,3,0,'SELECT dtu.*, dense_rank() OVER (ORDER BY dtu."changed") AS dtu_more_0, dtu."changed" AS dtu_more_1 FROM (SELECT code, amount, changed FROM erp_stock
) dtu ORDER BY dtu."changed"
-- 3 rows, 0.002 s','all rows count as changed: nothing is remembered yet',NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(6,'fill_Stock',2,'complete',1,0,NULL,0,'c502ae6800f236a4c9384e59cd54bff619f0b83637219d21fd2a945903b564e2','2026-12-31 13:03:42.864063',1.18151199999374512117e-02,0.0,1.12362599999187295907e-02,5.78860000018721621018e-04,NULL,3,0,NULL,NULL,NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(6,'transaction_all',3,'complete',1,0,NULL,0,'e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855','2026-12-31 13:03:42.889153',0.0442208300000857,0.0,3.03026300000510673271e-02,1.39182000000346306479e-02,NULL,3,0,'INSERT INTO "stock" ("code", "amount") SELECT "dtu_scratch_1"."DTUValue0", "dtu_scratch_1"."DTUValue1" 
FROM "dtu_scratch_1" 
WHERE "dtu_scratch_1"."DTUNew" = 1 AND "dtu_scratch_1"."DTUWave" = 0 ORDER BY coalesce("dtu_scratch_1"."DTURow", 0), "dtu_scratch_1"."DTUID"
-- 3 rows, 0.001 s',NULL,NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(6,'finalize',4,'complete',0,NULL,NULL,0,NULL,'2026-12-31 13:03:42.953946',0.0,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(7,'build',0,'complete',1,0,NULL,0,'e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855','2026-12-31 13:03:43.038088',2.30435899999292814755e-02,0.0,2.30435899999292814755e-02,0.0,NULL,0,0,NULL,NULL,NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(7,'import_Accounts',1,'complete',1,0,NULL,0,'2b029da9c242003b1b2f3c7b4ec0f9c3a94948efcbb66c4dffa0a031ec2fcfc5','2026-12-31 13:03:43.070296',2.61778800000911360257e-02,2.42671000000882486347e-03,2.33344100001886545215e-02,4.16759999893656640779e-04,NULL,2,0,NULL,NULL,NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(7,'fill_Account',2,'complete',1,0,NULL,0,'fd153661e736be2544045934cd603f44d5397f290bf7f73bf2f4073a1283fdd0','2026-12-31 13:03:43.105463',1.5600640000002385932e-02,0.0,1.50152900000648514833e-02,5.85349999937534448691e-04,NULL,2,0,NULL,NULL,NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(7,'apply_Account',3,'complete',1,0,NULL,0,'e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855','2026-12-31 13:03:43.126244',4.20363800000131959678e-02,0.0,2.48546400000577705214e-02,1.71817399999554254464e-02,NULL,2,0,'INSERT INTO "account" ("code", "balance") SELECT "dtu_scratch_1"."DTUValue0", "dtu_scratch_1"."DTUValue1" 
FROM "dtu_scratch_1" 
WHERE "dtu_scratch_1"."DTUNew" = 1 AND "dtu_scratch_1"."DTUWave" = 0 ORDER BY coalesce("dtu_scratch_1"."DTURow", 0), "dtu_scratch_1"."DTUID"
-- 2 rows, 0.004 s',NULL,NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(7,'sql_UPDATE_account',4,'complete',1,0,NULL,0,'4fabfe32524601c1a1c14056c6e3b74e3ebc01bf3ece4a0a75ab60a97056af4f','2026-12-31 13:03:43.180636',6.472529999996368133e-03,0.0,6.19902000005367881386e-03,2.73509999942689319141e-04,NULL,2,0,'UPDATE account SET balance = balance + {{bonus}}
-- 2 rows, 0.000 s',NULL,NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(7,'fill_Card',5,'complete',1,0,NULL,0,'730bd8c110116fac7b3c58a87c89767546df447ad4f3f0cb72548041822a8f0d','2026-12-31 13:03:43.201189',1.67867899999691871926e-02,0.0,1.0304649999966386531e-02,6.4821400000028006616e-03,NULL,2,0,NULL,NULL,NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(7,'transaction_Cards',6,'paused',0,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'Breakpoint before transaction_Cards.',NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(7,'multiply',7,'pending',0,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(8,'build',0,'complete',1,0,NULL,0,'e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855','2026-12-31 13:03:43.308808',1.933624000002964749e-02,0.0,1.933624000002964749e-02,0.0,NULL,0,0,NULL,NULL,NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(8,'import_Bookings',1,'complete',1,0,NULL,0,'4e42bbc675c7206dd4967b5065ecd3b6274935abc391470095860e37cb69a3da','2026-12-31 13:03:43.333548',4.75712100000009741052e-02,1.17029699999875447247e-02,3.45975400000497756992e-02,1.27069999996365368133e-03,NULL,8,0,NULL,NULL,NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(8,'fill_Booking',2,'complete',1,0,NULL,0,'e7fd423da99e9e8cc79c03f7480a852ed051a35a6f87be5082c5fdd7f2f8eeac','2026-12-31 13:03:43.389255',1.29720600000382546568e-02,0.0,1.23092600000518359593e-02,6.62799999986418697517e-04,NULL,7,0,NULL,NULL,NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(8,'transaction_all',3,'failed',1,NULL,NULL,0,NULL,'2026-12-31 13:03:43.413129',1.13716979999935574597e-01,0.0,7.67741799999157592538e-02,3.6942800000019815343e-02,'{"done": [], "rows": 0, "batches": 27, "last": 4, "inserted": 4, "written": 4, "unchanged": 0}',NULL,NULL,'INSERT INTO "booking" ("code", "seats") SELECT "dtu_scratch_2"."DTUValue0", "dtu_scratch_2"."DTUValue1" 
FROM "dtu_scratch_2" 
WHERE "dtu_scratch_2"."DTUNew" = 1 AND "dtu_scratch_2"."DTUWave" = 0 ORDER BY coalesce("dtu_scratch_2"."DTURow", 0), "dtu_scratch_2"."DTUID"
-- 2 rows, 0.001 s

INSERT INTO "booking" ("code", "seats") SELECT "dtu_scratch_5"."DTUValue0", "dtu_scratch_5"."DTUValue1" 
FROM "dtu_scratch_5" 
WHERE "dtu_scratch_5"."DTUNew" = 1 AND "dtu_scratch_5"."DTUWave" = 0 ORDER BY coalesce("dtu_scratch_5"."DTURow", 0), "dtu_scratch_5"."DTUID"
-- 2 rows, 0.001 s

INSERT INTO "booking" ("code", "seats") SELECT "dtu_scratch_8"."DTUValue0", "dtu_scratch_8"."DTUValue1" 
FROM "dtu_scratch_8" 
WHERE "dtu_scratch_8"."DTUNew" = 1 AND "dtu_scratch_8"."DTUWave" = 0 ORDER BY coalesce("dtu_scratch_8"."DTURow", 0), "dtu_scratch_8"."DTUID"
-- 0.001 s','apply_Booking: sold out',NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(8,'finalize',4,'failed',0,NULL,NULL,0,NULL,'2026-12-31 13:03:43.540763',0.0,NULL,NULL,NULL,NULL,0,NULL,NULL,'transaction_all: apply_Booking: sold out',NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(9,'build',0,'complete',1,0,NULL,0,'e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855','2026-12-31 13:03:43.665258',1.12571899999238667078e-02,0.0,1.12571899999238667078e-02,0.0,NULL,0,0,NULL,NULL,NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(9,'KNA1_ERP_truncate',1,'complete',1,0,NULL,0,'e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855','2026-12-31 13:03:43.694435',1.95610600000009071664e-02,0.0,1.95610600000009071664e-02,0.0,NULL,0,0,NULL,NULL,NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(9,'KNA1_ERP_insert',2,'complete',1,0,NULL,0,'e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855','2026-12-31 13:03:43.720481',2.12457900000799781992e-02,0.0,1.88243200001352306572e-02,2.42146999994474754203e-03,NULL,2,0,'INSERT INTO "KNA1_ERP" ("id", "name", "country", "KUNNR", "KTOKD", "ZSOURCE") SELECT "real_customer"."id", "real_customer"."name", "real_customer"."country", CASE WHEN (typeof("real_customer"."id") IN (''real'', ''integer'')) THEN CAST(dtu_digits("real_customer"."id", NULL) AS TEXT) ELSE "real_customer"."id" END AS anon_1, :param_1 AS anon_2, :param_2 AS anon_3 
FROM "real_customer"
-- 2 rows, 0.003 s',NULL,NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(9,'KNA1_ERP_xref_LAND1',3,'complete',1,0,NULL,0,'e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855','2026-12-31 13:03:43.752613',1.24089500000081898179e-02,1.07530000002498127287e-03,1.08757099999365891563e-02,4.57940000046619388741e-04,NULL,2,0,'SELECT anon_1.k, min(anon_1.v) AS min_1, count(*) AS count_1 
FROM (SELECT ((CAST("KNA1_ERP"."country" AS TEXT)) COLLATE BINARY) AS k, CAST("KNA1_ERP"."country" AS TEXT) AS v 
FROM "KNA1_ERP" 
WHERE "KNA1_ERP"."country" IS NOT NULL) AS anon_1 GROUP BY anon_1.k
-- 2 rows, 0.002 s

UPDATE "KNA1_ERP" SET "LAND1"="dtu_scratch_1"."v", "ZWHY_LAND1"="dtu_scratch_1"."why" FROM "dtu_scratch_1" WHERE "dtu_scratch_1"."k" = ((CAST("KNA1_ERP"."country" AS TEXT)) COLLATE BINARY)
-- 2 rows, 0.001 s',NULL,NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(9,'KNA1_ERP_rule_NAME1',4,'complete',1,0,NULL,0,'e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855','2026-12-31 13:03:43.780735',4.37260000001060689101e-03,0.0,4.12206000009973649867e-03,2.50539999910870392341e-04,NULL,2,0,'UPDATE "KNA1_ERP" SET "NAME1"=(UPPER(name))
-- 2 rows, 0.000 s',NULL,NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(9,'KNA1_ERP_delete_target',5,'complete',1,0,NULL,0,'e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855','2026-12-31 13:03:43.792253',1.05483099999901241972e-02,0.0,1.02238499999884879799e-02,3.24460000001636217348e-04,NULL,0,0,'DELETE FROM "KNA1" WHERE "KNA1"."ZSOURCE" = :ZSOURCE_1
-- 0 rows, 0.000 s',NULL,NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(9,'KNA1_ERP_insert_target',6,'complete',1,0,NULL,0,'e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855','2026-12-31 13:03:43.808112',1.64395599999807018321e-02,0.0,1.59136099999841462704e-02,5.25949999996555561665e-04,NULL,2,0,'INSERT INTO "KNA1" ("KUNNR", "NAME1", "LAND1", "KTOKD", "ZSOURCE") SELECT "KNA1_ERP"."KUNNR", "KNA1_ERP"."NAME1", "KNA1_ERP"."LAND1", "KNA1_ERP"."KTOKD", :param_1 AS anon_1 
FROM "KNA1_ERP" 
WHERE "KNA1_ERP"."ZHELD" IS NULL
-- 2 rows, 0.001 s',NULL,NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(9,'KNA1_export',7,'complete',1,0,NULL,0,'e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855','2026-12-31 13:03:43.832469',1.4452590000018972205e-02,9.88359999951171630528e-04,0.0134642300000678,0.0,NULL,2,0,'SELECT "KNA1"."KUNNR", "KNA1"."NAME1", "KNA1"."LAND1", "KNA1"."KTOKD", "KNA1"."ZSOURCE" 
FROM "KNA1" 
WHERE "KNA1"."ZSOURCE" IN (:param_1) ORDER BY "KNA1"."KUNNR"
-- 2 rows, 0.002 s','wrote /srv/jobs/out/mock1/KNA1.csv',NULL,NULL);
INSERT INTO "tzDTUStep" VALUES(9,'finalize',8,'complete',0,NULL,NULL,0,NULL,'2026-12-31 13:03:43.874356',0.0,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE "tzDTUView" ("RunID" INTEGER, "Datasource" varchar(250), "Name" varchar(250), "Fingerprint" varchar(250), "Definition" TEXT);
INSERT INTO "tzDTUView" VALUES(9,'db','real_customer','a36f4dcba37f21dd4332b2ec902a2bcf71ae6d46ba7228a4589064283e5a1de0',' AS SELECT * FROM erp_customer WHERE name <> ''Test''');
CREATE TABLE "tzDTUWorkTable" ("Name" varchar(250) NOT NULL, "Shape" TEXT, "RunID" INTEGER, "RowsHeld" INTEGER, "CopyOf" varchar(250), "RowsInTarget" INTEGER, PRIMARY KEY ("Name"));
INSERT INTO "tzDTUWorkTable" VALUES('tdtupeople_untyped','{"Code": "TEXT", "Name": "TEXT", "Hired": "TEXT", "Pay": "TEXT", "Unit": "TEXT", "DTURow": "INTEGER PRIMARY KEY"}',3,6,NULL,NULL);
INSERT INTO "tzDTUWorkTable" VALUES('tdtupeople_typed','{"Code": "TEXT", "Name": "TEXT", "Hired": "DATE", "Pay": "NUMERIC(8,2)", "Unit": "TEXT", "DTURow": "INTEGER PRIMARY KEY", "DTUIsGarbage": "smallint DEFAULT 0", "DTUGarbageText": "TEXT", "DTUNotedText": "TEXT", "DTURejectedBy": "TEXT"}',3,6,NULL,NULL);
INSERT INTO "tzDTUWorkTable" VALUES('tdtuperson','{"code": "TEXT", "name": "TEXT", "hired": "DATE", "pay": "NUMERIC(8,2)", "unit_id": "INTEGER", "unit_id_code": "TEXT", "DTUID": "INTEGER PRIMARY KEY", "DTURow": "INTEGER", "DTUIsGarbage": "smallint DEFAULT 0", "DTUGarbageText": "TEXT", "DTUNotedText": "TEXT", "DTURejectedBy": "TEXT"}',3,4,NULL,NULL);
INSERT INTO "tzDTUWorkTable" VALUES('tdtuprices_untyped','{"Code": "TEXT", "Name": "TEXT", "Amount": "TEXT", "Since": "TEXT", "DTURow": "INTEGER PRIMARY KEY"}',5,2,NULL,NULL);
INSERT INTO "tzDTUWorkTable" VALUES('tdtuprices_marks','{"DTURow": "INTEGER PRIMARY KEY", "DTUMark": "bigint", "DTUText": "TEXT"}',5,2,NULL,NULL);
INSERT INTO "tzDTUWorkTable" VALUES('tdtuprices_skipped','{"Code": "TEXT", "DTURow": "INTEGER PRIMARY KEY"}',5,0,NULL,NULL);
INSERT INTO "tzDTUWorkTable" VALUES('tdtuprices_typed','{"Code": "TEXT", "Name": "TEXT", "Amount": "NUMERIC(8,2)", "Since": "DATE", "DTURow": "INTEGER PRIMARY KEY", "DTUIsGarbage": "smallint DEFAULT 0", "DTUGarbageText": "TEXT", "DTUNotedText": "TEXT", "DTURejectedBy": "TEXT"}',5,2,NULL,NULL);
INSERT INTO "tzDTUWorkTable" VALUES('tdtuprice','{"code": "TEXT", "name": "TEXT", "amount": "NUMERIC(8,2)", "since": "DATE", "DTUID": "INTEGER PRIMARY KEY", "DTURow": "INTEGER", "DTUIsGarbage": "smallint DEFAULT 0", "DTUGarbageText": "TEXT", "DTUNotedText": "TEXT", "DTURejectedBy": "TEXT"}',5,1,NULL,NULL);
INSERT INTO "tzDTUWorkTable" VALUES('tdtuerp_untyped','{"code": "TEXT", "amount": "TEXT", "changed": "TEXT", "DTURow": "INTEGER PRIMARY KEY"}',6,3,NULL,NULL);
INSERT INTO "tzDTUWorkTable" VALUES('tdtuerp_marks','{"DTURow": "INTEGER PRIMARY KEY", "DTUMark": "bigint", "DTUText": "TEXT"}',6,3,NULL,NULL);
INSERT INTO "tzDTUWorkTable" VALUES('tdtuerp_typed','{"code": "TEXT", "amount": "INTEGER", "changed": "DATETIME", "DTURow": "INTEGER PRIMARY KEY", "DTUIsGarbage": "smallint DEFAULT 0", "DTUGarbageText": "TEXT", "DTUNotedText": "TEXT", "DTURejectedBy": "TEXT"}',6,3,NULL,NULL);
INSERT INTO "tzDTUWorkTable" VALUES('tdtustock','{"code": "TEXT", "amount": "INTEGER", "DTUID": "INTEGER PRIMARY KEY", "DTURow": "INTEGER", "DTUIsGarbage": "smallint DEFAULT 0", "DTUGarbageText": "TEXT", "DTUNotedText": "TEXT", "DTURejectedBy": "TEXT"}',6,3,NULL,NULL);
INSERT INTO "tzDTUWorkTable" VALUES('tdtuaccounts_untyped','{"Code": "TEXT", "Balance": "TEXT", "Card": "TEXT", "DTURow": "INTEGER PRIMARY KEY"}',7,2,NULL,NULL);
INSERT INTO "tzDTUWorkTable" VALUES('tdtuaccounts_typed','{"Code": "TEXT", "Balance": "INTEGER", "Card": "TEXT", "DTURow": "INTEGER PRIMARY KEY", "DTUIsGarbage": "smallint DEFAULT 0", "DTUGarbageText": "TEXT", "DTUNotedText": "TEXT", "DTURejectedBy": "TEXT"}',7,2,NULL,NULL);
INSERT INTO "tzDTUWorkTable" VALUES('tdtuaccount','{"code": "TEXT", "balance": "INTEGER", "DTUID": "INTEGER PRIMARY KEY", "DTURow": "INTEGER", "DTUIsGarbage": "smallint DEFAULT 0", "DTUGarbageText": "TEXT", "DTUNotedText": "TEXT", "DTURejectedBy": "TEXT"}',7,2,NULL,NULL);
INSERT INTO "tzDTUWorkTable" VALUES('tdtucard','{"code": "TEXT", "account_id": "INTEGER", "account_id_code": "TEXT", "DTUID": "INTEGER PRIMARY KEY", "DTURow": "INTEGER", "DTUIsGarbage": "smallint DEFAULT 0", "DTUGarbageText": "TEXT", "DTUNotedText": "TEXT", "DTURejectedBy": "TEXT"}',7,2,NULL,NULL);
INSERT INTO "tzDTUWorkTable" VALUES('tdtubookings_untyped','{"Code": "TEXT", "Seats": "TEXT", "DTURow": "INTEGER PRIMARY KEY"}',8,8,NULL,NULL);
INSERT INTO "tzDTUWorkTable" VALUES('tdtubookings_typed','{"Code": "TEXT", "Seats": "INTEGER", "DTURow": "INTEGER PRIMARY KEY", "DTUIsGarbage": "smallint DEFAULT 0", "DTUGarbageText": "TEXT", "DTUNotedText": "TEXT", "DTURejectedBy": "TEXT"}',8,8,NULL,NULL);
INSERT INTO "tzDTUWorkTable" VALUES('tdtubooking','{"code": "TEXT", "seats": "INTEGER", "DTUID": "INTEGER PRIMARY KEY", "DTURow": "INTEGER", "DTUIsGarbage": "smallint DEFAULT 0", "DTUGarbageText": "TEXT", "DTUNotedText": "TEXT", "DTURejectedBy": "TEXT"}',8,7,NULL,NULL);
INSERT INTO "tzDTUWorkTable" VALUES('kna1','{"KUNNR": "varchar(10) NOT NULL", "NAME1": "varchar(35)", "LAND1": "varchar(3)", "KTOKD": "varchar(4)", "ZSOURCE": "varchar(128)"}',NULL,NULL,NULL,NULL);
INSERT INTO "tzDTUWorkTable" VALUES('kna1_erp','{"id": "VARCHAR(10) NOT NULL", "name": "VARCHAR(20)", "country": "VARCHAR(20)", "KUNNR": "TEXT", "NAME1": "TEXT", "LAND1": "TEXT", "KTOKD": "TEXT", "ZWHY_LAND1": "TEXT", "ZSOURCE": "varchar(128)", "ZHELD": "TEXT", "ZROW": "bigint"}',NULL,NULL,NULL,2);
CREATE TABLE unit (id INTEGER PRIMARY KEY, code VARCHAR(10) NOT NULL UNIQUE);
INSERT INTO "unit" VALUES(1,'HQ');
INSERT INTO "unit" VALUES(2,'Shop');
CREATE INDEX "ix_tzDTUCaptureHashes_CaptureID" ON "tzDTUCaptureHashes" ("CaptureID");
CREATE INDEX "ix_tzDTUFile_StepID" ON "tzDTUFile" ("RunID", "StepID");
CREATE INDEX "ix_tzDTUPartition_StepID" ON "tzDTUPartition" ("RunID", "StepID");
CREATE INDEX "ix_tzDTUProblem_Batch" ON "tzDTUProblem" ("RunID", "StepID", "Batch");
CREATE INDEX "ix_tzDTURejectedRow_StepID" ON "tzDTURejectedRow" ("RunID", "StepID");
CREATE INDEX "ix_tzDTUAuditPreStagingData_StepID" ON "tzDTUAuditPreStagingData" ("RunID", "StepID");
CREATE INDEX "ix_tzDTUAuditStagingData_StepID" ON "tzDTUAuditStagingData" ("RunID", "StepID");
CREATE INDEX "ix_tzDTUFlow_StepID" ON "tzDTUFlow" ("RunID", "StepID");
CREATE INDEX "ix_tzDTUResult_StepID" ON "tzDTUResult" ("RunID", "StepID");
CREATE INDEX "ix_tzDTUResultRow_StepID" ON "tzDTUResultRow" ("RunID", "StepID");
CREATE INDEX "ix_tzDTUAuditTableData_StepID" ON "tzDTUAuditTableData" ("RunID", "StepID");
CREATE INDEX "ix_tzDTUChangeSet_StepID" ON "tzDTUChangeSet" ("RunID", "StepID");
CREATE INDEX "ix_tzDTUView_Name" ON "tzDTUView" ("RunID", "Name");
CREATE INDEX "ix_tzDTUHistory_person_34b0f76b42_DTUSet" ON "tzDTUHistory_person_34b0f76b42" ("DTUSet");
CREATE INDEX "ix_tzDTUHistory_person_fe90d53999_DTUSet" ON "tzDTUHistory_person_fe90d53999" ("DTUSet");
CREATE INDEX "ix_tzDTUHistory_price_12190d994c_DTUSet" ON "tzDTUHistory_price_12190d994c" ("DTUSet");
CREATE INDEX "ix_tzDTUHistory_price_c17a334c9b_DTUSet" ON "tzDTUHistory_price_c17a334c9b" ("DTUSet");
CREATE INDEX "ix_tzDTUHistory_stock_b498adc225_DTUSet" ON "tzDTUHistory_stock_b498adc225" ("DTUSet");
CREATE INDEX "ix_tzDTUHistory_account_81e828f7c2_DTUSet" ON "tzDTUHistory_account_81e828f7c2" ("DTUSet");
CREATE INDEX "ix_tDTUBooking_DTUID" ON "tDTUBooking" ("DTUID");
CREATE INDEX "ix_tzDTUHistory_booking_81b17ab3f2_DTUSet" ON "tzDTUHistory_booking_81b17ab3f2" ("DTUSet");
CREATE VIEW real_customer AS SELECT * FROM erp_customer WHERE name <> 'Test';
COMMIT;
