BEGIN TRANSACTION;
CREATE TABLE answers (
        function TEXT NOT NULL, input TEXT NOT NULL, uses TEXT NOT NULL, answers TEXT NOT NULL,
        inexact_because TEXT NOT NULL, started REAL NOT NULL, duration_ms INTEGER NOT NULL,
        UNIQUE (function, input, uses)
    );
INSERT INTO "answers" VALUES('c26fba7a8c3ef5f44d399e2fe01488e2','ba22d94ee1687e4ea07ed3df55025194','["20db4239455c0308b87c018bec719626", "40d189b6ae27ce6767e07e9add90ad7e", "af0b72debf436b2cae5a7757ed56d747", "c27e3fcca3d0629b97b1f64070f9efa8"]','[{"output":{"team":"sales","said":"Héllo"},"tool_calls":[{"name":"lookup","arguments":{"plan":"pro"}}],"cost_usd":0.5,"tokens":12,"seconds":0.000318}]','[]',1.7988455001166675091e+09,1);
INSERT INTO "answers" VALUES('c26fba7a8c3ef5f44d399e2fe01488e2','545da1cddc42412301469744d35a36ea','["20db4239455c0308b87c018bec719626", "40d189b6ae27ce6767e07e9add90ad7e", "af0b72debf436b2cae5a7757ed56d747", "c27e3fcca3d0629b97b1f64070f9efa8"]','[{"output":{"team":"support","said":"BAD"},"tool_calls":[{"name":"lookup","arguments":{"plan":"free"}}],"cost_usd":0.5,"tokens":12,"seconds":0.000186}]','[]',1.7988455001166675091e+09,1);
CREATE TABLE uses (id TEXT PRIMARY KEY, items TEXT NOT NULL);
INSERT INTO "uses" VALUES('c27e3fcca3d0629b97b1f64070f9efa8','[["presence",".",[],[],"folder"]]');
INSERT INTO "uses" VALUES('20db4239455c0308b87c018bec719626','[["code","app.py",[],["<module>"],"26616e130c49b7f6f6b51037b654040f"],["module","_distutils_hack",[],[],""],["module","_json",[],[],""],["module","_lsprof",[],[],""],["module","_weakrefset",[],[],""],["module","app",[],[],"568470d013cd12e4f388206520da39ab"],["module","collections",[],[],""],["module","copyreg",[],[],""],["module","enum",[],[],""],["module","functools",[],[],""],["module","json",[],[],""],["module","keyword",[],[],""],["module","operator",[],[],""],["module","re",[],[],""],["module","reprlib",[],[],""],["module","sitecustomize",[],[],""],["module","threading",[],[],""],["module","types",[],[],""],["presence",".",[],[],"folder"],["presence","app.py",[],[],"file"]]');
INSERT INTO "uses" VALUES('40d189b6ae27ce6767e07e9add90ad7e','[["module","_heapq",[],[],""],["module","_opcode",[],[],""],["module","_queue",[],[],""],["module","ast",[],[],""],["module","contextlib",[],[],""],["module","dis",[],[],""],["module","heapq",[],[],""],["module","importlib",[],[],""],["module","inspect",[],[],""],["module","linecache",[],[],""],["module","opcode",[],[],""],["module","queue",[],[],""],["module","token",[],[],""],["module","tokenize",[],[],""],["module","warnings",[],[],""]]');
INSERT INTO "uses" VALUES('af0b72debf436b2cae5a7757ed56d747','[["code","app.py",[],["<module>","answer"],"b6aa15bec952fdafefd1a3ef83e95982"],["content","data/teams.json",[],[],"904188f56fb5dc31aa6bd48536070b7e"],["environment","REGION",[],[],"e387b941ac512174c6cbaf3d9ce88e4e"],["environment","SOME_API_KEY?",[],[],"set"],["listing","data",[],[],"folder 3a39f36b6c9cd01da7c8e4740a44f4ea"]]');
COMMIT;
PRAGMA user_version = 1;
