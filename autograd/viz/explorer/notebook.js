
// The entry point for anywidget. Each question carries a ticket, since views share one model.
export default {
  render({ model, el }) {
    const waiting = new Map();
    const receive = ({ ticket, records, error }) => {
      const { resolve, reject } = waiting.get(ticket) ?? {};
      waiting.delete(ticket);
      if (error) reject?.(new Error(error));
      else resolve?.(records);
    };
    const ask = (key) => new Promise((resolve, reject) => {
      const ticket = String(Math.random());
      waiting.set(ticket, { resolve, reject });
      model.send({ key, ticket });
    });
    model.on("msg:custom", receive);
    const explorer = new Explorer(el, { ...model.get("_overview") }, ask);
    return () => {
      model.off("msg:custom", receive);
      explorer.canvas.watcher.disconnect();
    };
  },
};
