
// The entry point for anywidget. Each question carries a id, since views share one model.
export default {
  render({ model, el }) {
    const waiting = new Map();
    const receive = ({ id, records, error }) => {
      const { resolve, reject } = waiting.get(id) ?? {};
      waiting.delete(id);
      if (error) reject?.(new Error(error));
      else resolve?.(records);
    };
    const ask = (key) => new Promise((resolve, reject) => {
      const id = String(Math.random());
      waiting.set(id, { resolve, reject });
      model.send({ key, id });
    });
    model.on("msg:custom", receive);
    const explorer = new Explorer(el, { ...model.get("_overview") }, ask);
    return () => {
      model.off("msg:custom", receive);
      explorer.canvas.watcher.disconnect();
    };
  },
};
