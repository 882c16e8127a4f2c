// Runs in workerd: the least that a durable task can cost, which is a new object with one row.

export class Row {
  constructor(ctx) {
    this.sql = ctx.storage.sql;
  }

  async fetch(request) {
    const body = await request.text();
    this.sql.exec("CREATE TABLE task (body TEXT); INSERT INTO task VALUES (?)", body);
    return new Response("stored");
  }
}

export default {
  fetch(request, env) {
    return request.method === "POST" ? env.ROWS.getByName(crypto.randomUUID()).fetch(request) : new Response();
  },
};
