// Runs in workerd: the commits that any task needs which survives a crash and can be listed, and no other work.
// It stores the send with an alarm, stores the answer in that alarm, and then tells one shared index.

export class Task {
  #answered = Promise.withResolvers();

  constructor(ctx, env) {
    this.storage = ctx.storage;
    this.index = env.INDEX;
  }

  async fetch(request) {
    const body = await request.text();
    this.storage.sql.exec("CREATE TABLE task (body TEXT); INSERT INTO task VALUES (?)", body);
    this.storage.setAlarm(Date.now() + 1);
    await this.#answered.promise;
    return new Response("stored");
  }

  async alarm() {
    this.storage.sql.exec("UPDATE task SET body = body || ' answered'");
    this.#answered.resolve();
    await this.index.getByName("index").fetch("http://object/");
  }
}

export class Index {
  constructor(ctx) {
    this.sql = ctx.storage.sql;
    this.sql.exec("CREATE TABLE IF NOT EXISTS tasks (id TEXT)");
  }

  fetch() {
    this.sql.exec("INSERT INTO tasks VALUES (?)", crypto.randomUUID());
    return new Response();
  }
}

export default {
  fetch(request, env) {
    return request.method === "POST" ? env.TASKS.getByName(crypto.randomUUID()).fetch(request) : new Response();
  },
};
