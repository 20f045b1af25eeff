
const RESTARTED = "The kernel no longer has this graph. Run the cell again.";

// The entry point for anywidget. Each request carries an id, since several views can share one model.
export default {
  render({ model, el }) {
    const waiting = new Map();
    let isConnected = true;
    const receive = ({ id, records, error }) => {
      const { resolve, reject } = waiting.get(id) ?? {};
      waiting.delete(id);
      if (error) reject?.(new Error(error));
      else resolve?.(records);
    };
    const ask = (key) => new Promise((resolve, reject) => {
      const id = String(Math.random());
      waiting.set(id, { resolve, reject });
      try {
        if (isConnected) return model.send({ key, id });
      } catch { /* a closed channel throws */ }
      return disconnect();
    });
    // ipywidgets reports that the kernel has gone by this event, and by no other.
    const disconnect = () => {
      isConnected = false;
      for (const id of [...waiting.keys()]) receive({ id, error: RESTARTED });
      explorer.status.textContent = RESTARTED;
    };
    model.on("comm_live_update", disconnect);
    model.on("msg:custom", receive);
    const explorer = new Explorer(el, { ...model.get("_overview") }, ask);
    return () => {
      model.off("msg:custom", receive);
      model.off("comm_live_update", disconnect);
      explorer.canvas.watcher.disconnect();
    };
  },
};
