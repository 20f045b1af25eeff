// The code editor: CodeMirror, in the colours of the site, with a mark for an error's line.
import { indentWithTab } from "@codemirror/commands";
import { python } from "@codemirror/lang-python";
import { HighlightStyle, indentUnit, syntaxHighlighting } from "@codemirror/language";
import { EditorState, StateEffect, StateField } from "@codemirror/state";
import { Decoration, EditorView, keymap } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { basicSetup } from "codemirror";

const colours = HighlightStyle.define([
  { tag: [tags.keyword, tags.bool, tags.null], class: "python-keyword" },
  { tag: tags.string, class: "python-string" },
  { tag: tags.number, class: "python-number" },
  { tag: tags.comment, class: "python-comment" },
]);

const markError = StateEffect.define(); // holds the position where the line starts, or null
const errorLine = StateField.define({
  create: () => Decoration.none,
  update(marks, { effects, docChanged }) {
    const effect = effects.find((effect) => effect.is(markError));
    if (!effect) return docChanged ? Decoration.none : marks;
    if (effect.value === null) return Decoration.none;
    return Decoration.set(Decoration.line({ class: "error-line" }).range(effect.value));
  },
  provide: (field) => EditorView.decorations.from(field),
});

export class Editor {
  constructor(parent, { onRun, onChange }) {
    const run = () => (onRun(), true);
    this.extensions = [
      keymap.of([{ key: "Mod-Enter", run }, { key: "Shift-Enter", run }, indentWithTab]),
      basicSetup,
      python(),
      indentUnit.of("    "),
      syntaxHighlighting(colours),
      errorLine,
      EditorView.lineWrapping,
      EditorView.contentAttributes.of({ "aria-label": "Python program" }),
      EditorView.updateListener.of((update) => update.docChanged && onChange(this.text)),
    ];
    this.view = new EditorView({ parent });
  }

  get text() {
    return this.view.state.doc.toString();
  }

  // Begin another program, with an undo history of its own.
  open(text) {
    this.view.setState(EditorState.create({ doc: text, extensions: this.extensions }));
  }

  // Replace the program, in a step that can be undone.
  replace(text) {
    this.view.dispatch({ changes: { from: 0, to: this.view.state.doc.length, insert: text } });
  }

  markError(line) {
    const { doc } = this.view.state;
    const start = line ? doc.line(Math.min(line, doc.lines)).from : null;
    this.view.dispatch({ effects: markError.of(start) });
  }
}
