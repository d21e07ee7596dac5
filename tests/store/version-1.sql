-- A store of format 1, as users hold it. Never edit this file: every later farm must open it.
PRAGMA journal_mode = WAL;
PRAGMA application_id = 1717662317;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE cases (
        case_key INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        kind TEXT NOT NULL,
        binary TEXT NOT NULL,
        suite TEXT NOT NULL,
        name TEXT NOT NULL
    );
INSERT INTO "cases" VALUES(1,'72f5c8f1841cbd4b','test','DelegateUnitTests','Suite','Add');
INSERT INTO "cases" VALUES(2,'68afe21d20db1444','test','DelegateUnitTests','Suite','Pad');
INSERT INTO "cases" VALUES(3,'ea01e0e7e9f04677','model','','','mobilenet');
CREATE TABLE cells (
        cell_key INTEGER PRIMARY KEY,
        target TEXT NOT NULL,
        tflite TEXT NOT NULL,
        backend TEXT NOT NULL,
        UNIQUE (target, tflite, backend)
    );
INSERT INTO "cells" VALUES(1,'rpi4','2.7','CpuAcc');
INSERT INTO "cells" VALUES(2,'phone','2.7','GpuAcc');
CREATE TABLE problems (
        position INTEGER PRIMARY KEY,
        run_key INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        target TEXT NOT NULL,
        tflite TEXT,
        cause TEXT NOT NULL,
        message TEXT NOT NULL,
        device TEXT,
        overcome INTEGER NOT NULL DEFAULT 0
    );
INSERT INTO "problems" VALUES(1,1,'rpi4',NULL,'device-lost','The link dropped.','rpi4-a.lab',0);
INSERT INTO "problems" VALUES(2,1,'rpi4',NULL,'device-lost','It came back.','rpi4-b.lab',1);
CREATE TABLE results (
        position INTEGER PRIMARY KEY,
        run_key INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        cell_key INTEGER NOT NULL REFERENCES cells,
        case_key INTEGER NOT NULL REFERENCES cases,
        outcome TEXT NOT NULL DEFAULT 'not_run',
        seconds REAL NOT NULL DEFAULT 0,
        cause TEXT,
        blame TEXT,
        flags TEXT NOT NULL DEFAULT '',
        attempts TEXT NOT NULL DEFAULT '[]',
        details TEXT NOT NULL DEFAULT '{}',
        output TEXT NOT NULL DEFAULT '',
        UNIQUE (run_key, cell_key, case_key)
    );
INSERT INTO "results" VALUES(1,1,1,1,'passed',0.25,NULL,NULL,'','[]','{}','');
INSERT INTO "results" VALUES(2,1,1,2,'crashed',1.5,'rejected-model','delegate','expected fallback','[["rpi4-a.lab","crashed",1.5]]','{"signal":"SIGSEGV"}',X'636166C3A9001B5B33316D');
INSERT INTO "results" VALUES(3,1,1,3,'not_run',0.0,NULL,NULL,'','[]','{}','');
CREATE TABLE run_cells (
        position INTEGER PRIMARY KEY,
        run_key INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        cell_key INTEGER NOT NULL REFERENCES cells,
        listed INTEGER NOT NULL DEFAULT 0,
        bundle TEXT,
        observed TEXT NOT NULL DEFAULT '{}',
        unnamed TEXT,
        loose_output TEXT NOT NULL DEFAULT '',
        UNIQUE (run_key, cell_key)
    );
INSERT INTO "run_cells" VALUES(1,1,1,1,'9f2c','{"tflite":"2.7.0"}',NULL,'');
INSERT INTO "run_cells" VALUES(2,1,2,0,NULL,'{}','{"passed":3}','INFO: loose');
CREATE TABLE runs (
        run_key INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        started TEXT NOT NULL,
        finished TEXT,
        selection TEXT NOT NULL,
        stopped_with INTEGER,
        label TEXT,
        imported INTEGER NOT NULL DEFAULT 0,
        terms TEXT NOT NULL DEFAULT '{}',
        models TEXT
    );
INSERT INTO "runs" VALUES(1,'20250114-031500','2025-01-14T03:15:00+00:00','2025-01-14T03:16:12+00:00','{"targets":[],"tflite":["2.7"],"backends":[],"suites":["*"],"cases":[],"models":["mobile*"]}',143,'nightly',0,'{"causes":[{"id":"hot","blame":"device","explanation":"Too hot.","remedy":"Add a fan.","patterns":["throttl"]}],"expectations":[{"reason":"Old.","place":"known.yaml:1","target":[],"tflite":["2.7"],"backend":[],"kind":[],"suite":[],"name":["Pad"],"outcomes":["crashed"],"causes":[]}],"fail_on":["flaky"]}','5d41');
CREATE INDEX verdicts_by_case ON results (case_key, cell_key, run_key)
        WHERE outcome != 'not_run';
CREATE INDEX outcomes_by_run ON results (run_key, cell_key, outcome, flags);
CREATE INDEX problems_by_run ON problems (run_key);
COMMIT;
