-- recorded: 2026-12-31T23:12:08.366Z
-- key: a2a_d3904780893442c2890fa5eda5c70d72630f1a4a2644447d9b95b65757b3804c3772d7abd23449cbad0cd913e54f8b12
-- revoked: a2a_341cfabacb114135a1b4f72650388d6cba7e4172bd9e46329a2087620d9d4373af856e475607454e8828335c72b623e4
-- keys: [{"id":"046aabf0-7ce5-43ba-8a6d-35b4d89904d4","name":"CI","org":"acme","owner":"40a603b0-b2a4-4ed9-9de4-f471ab9651b5","scopes":["discovery","purchase"],"created_at":"2026-12-31T23:12:00.113Z"}]
-- owners: [{"owner":"40a603b0-b2a4-4ed9-9de4-f471ab9651b5","org":"acme","last_seen":"2026-12-31T23:12:00.177Z"}]
-- failures: [{"task_id":"d2291fa8-1397-4f20-9d10-a0c0761231e0","owner":"40a603b0-b2a4-4ed9-9de4-f471ab9651b5","org":"acme","agent":"echo","code":"AGENT_ERROR","cause":"The agent was asked to fail.","at":"2026-12-31T23:12:00.166Z"}]
-- usage: [{"day":"2026-12-31","owner":"40a603b0-b2a4-4ed9-9de4-f471ab9651b5","org":"acme","agent":"echo","completed":1,"failed":1,"cancelled":0,"input_tokens":0,"output_tokens":0}]

CREATE TABLE directory (format INTEGER, stamp TEXT);
INSERT INTO directory VALUES (1, '4d5ddaf2-042a-4b7b-bc81-26242243d309');
CREATE TABLE keys (place INTEGER PRIMARY KEY, id TEXT UNIQUE, owner TEXT, org TEXT, record TEXT);
INSERT INTO keys VALUES (1, '046aabf0-7ce5-43ba-8a6d-35b4d89904d4', '40a603b0-b2a4-4ed9-9de4-f471ab9651b5', 'acme', '{"id":"046aabf0-7ce5-43ba-8a6d-35b4d89904d4","sha256":"2228e545443b176284d09e99dee14ddb6daaec8183bf6660e382bcae281c24db","owner":"40a603b0-b2a4-4ed9-9de4-f471ab9651b5","org":"acme","scopes":["discovery","purchase"],"name":"CI","created_at":1798758720113,"expires_at":null}');
CREATE TABLE revoked (place INTEGER PRIMARY KEY, id TEXT UNIQUE);
INSERT INTO revoked VALUES (1, '73ff7929-3fc9-4f8c-8965-b1ed1a4dc55a');
CREATE TABLE owners (
        owner TEXT PRIMARY KEY, serial INTEGER, last_seen INTEGER, loads TEXT,
        org TEXT, sub TEXT, issuer TEXT, is_erasing INTEGER, is_gone INTEGER
    ) WITHOUT ROWID;
INSERT INTO owners VALUES ('40a603b0-b2a4-4ed9-9de4-f471ab9651b5', 1798758728150, 1798758720177, '[{"agent":"echo","running":1,"waiting":0,"stalled":0,"asking":0}]', 'acme', NULL, NULL, 0, 0);
CREATE TABLE agents (
        agent TEXT PRIMARY KEY, running INTEGER, waiting INTEGER, stalled INTEGER, asking INTEGER
    ) WITHOUT ROWID;
INSERT INTO agents VALUES ('echo', 1, 0, 0, 0);
CREATE TABLE usage (
        day TEXT, owner TEXT, agent TEXT, org TEXT, completed INTEGER, failed INTEGER, cancelled INTEGER,
        input_tokens INTEGER, output_tokens INTEGER, PRIMARY KEY (day, owner, agent)
    ) WITHOUT ROWID;
INSERT INTO usage VALUES ('2026-12-31', '40a603b0-b2a4-4ed9-9de4-f471ab9651b5', 'echo', 'acme', 1, 1, 0, 0, 0);
CREATE TABLE failures (
        at INTEGER, task_id TEXT, owner TEXT, org TEXT, agent TEXT, code TEXT, cause TEXT,
        PRIMARY KEY (at, task_id)
    ) WITHOUT ROWID;
INSERT INTO failures VALUES (1798758720166, 'd2291fa8-1397-4f20-9d10-a0c0761231e0', '40a603b0-b2a4-4ed9-9de4-f471ab9651b5', 'acme', 'echo', 'AGENT_ERROR', 'The agent was asked to fail.');
CREATE INDEX keys_by_owner ON keys (owner);
CREATE INDEX keys_by_org ON keys (org);
CREATE TRIGGER key_revoked AFTER DELETE ON keys BEGIN
        INSERT INTO revoked (id) VALUES (old.id);
    END;
CREATE INDEX owners_listed ON owners (owner) WHERE NOT is_gone;
CREATE INDEX owners_by_org ON owners (org, owner) WHERE NOT is_gone;
CREATE INDEX usage_by_org ON usage (org, day, owner, agent);
CREATE INDEX failures_by_agent ON failures (agent, at, task_id);
CREATE INDEX failures_by_org ON failures (org, at, task_id);
CREATE INDEX failures_by_owner ON failures (owner, at);
