// What the gateway asks of a page. `this` is a node, or the window for a job about the whole frame.
// A thrown string is an objection, worded for the model.
(function (job, parameters) {
  const CONTROLS = "a[href], button, input, select, textarea, summary, label, [role], [contenteditable]";
  const PICKED_INPUTS = ["color", "date", "datetime-local", "month", "range", "time", "week"];
  const BUTTON_INPUTS = ["button", "checkbox", "file", "image", "radio", "reset", "submit"];
  const node = this;
  const element = node.nodeType === Node.TEXT_NODE ? (node.parentElement ?? node.parentNode?.host) : node;

  const shorten = (text) => (text ?? "").slice(0, 2000).replace(/\s+/g, " ").trim().slice(0, 200);
  const announce = () => {
    for (const type of ["input", "change"]) element.dispatchEvent(new Event(type, { bubbles: true, composed: true }));
  };
  const boxesOf = (target) => {
    const range = document.createRange();
    range.selectNode(target);
    const boxes = (target.nodeType === Node.TEXT_NODE ? range : target).getClientRects();
    return [...boxes].filter((box) => box.width > 0 && box.height > 0);
  };
  const isWithin = (inner, outer) => {
    for (let step = inner; step; step = step.assignedSlot ?? step.parentNode ?? step.host) {
      if (step === outer) return true;
    }
    return false;
  };
  const descend = (pick) => {
    let found = pick(document);
    for (let inner; found?.shadowRoot && (inner = pick(found.shadowRoot)) && inner !== found; ) found = inner;
    return found;
  };
  const covered = (cover) =>
    `The element is covered by <${cover.localName}> ${JSON.stringify(shorten(cover.innerText))}. ` +
    "Close that first, or use the computer tool.";
  // Where the content of a frame's element begins, and how much it is scaled.
  const placement = () => {
    const [box, style] = [element.getBoundingClientRect(), getComputedStyle(element)];
    const scale = box.width / element.offsetWidth || 1;
    const x = box.left + (element.clientLeft + parseFloat(style.paddingLeft)) * scale;
    return { x, y: box.top + (element.clientTop + parseFloat(style.paddingTop)) * scale, scale };
  };
  const optionsFor = (wanted) =>
    wanted.map((text) => {
      const options = [...element.options].filter((option) => !option.matches(":disabled"));
      const plain = (label) => shorten(label).toLowerCase();
      const found =
        options.find((option) => option.label === text) ??
        options.find((option) => option.value === text) ??
        options.find((option) => plain(option.label) === plain(text));
      if (found) return found;
      throw `There is no option ${JSON.stringify(text)}. There are: ${JSON.stringify(options.map((o) => o.label))}`;
    });

  const jobs = {
    countElements: () => document.getElementsByTagName("*").length,
    isConnected: () => node.isConnected,

    elementAt({ x, y }) {
      const found = descend((root) => root.elementFromPoint(x, y)) ?? document.documentElement;
      return found.matches("iframe, frame, canvas") ? found : (found.closest(CONTROLS) ?? found);
    },
    focused: () => descend((root) => root.activeElement) ?? document.documentElement,

    details() {
      const form = element.form ?? element.closest("form");
      // A field can name its form from outside it.
      const all = [...element.getRootNode().querySelectorAll("input, select, textarea")];
      const fields = all.filter((field) => !form || field.form === form || field.closest("form") === form);
      const contentOf = (field) => [...(field.selectedOptions ?? [field])].map((part) => [part.value, part.checked]);
      const address = element.closest("a[href]")?.getAttribute("href") ?? element.getAttribute("formaction");
      const action = form && Element.prototype.getAttribute.call(form, "action");
      const [leadsTo, { x, y }] = [address ?? action, element.getBoundingClientRect()];
      return {
        text: element.matches("html, body") ? "" : shorten(element.innerText),
        leads_to: leadsTo === null ? null : (URL.parse(leadsTo, document.baseURI)?.href ?? leadsTo),
        form: JSON.stringify(fields.filter((field) => field.type !== "hidden").map(contentOf)),
        corner: { x: Math.round(x), y: Math.round(y) },
      };
    },

    // A point at which a click lands on this node. A styled checkbox is often reached only by its label.
    reach() {
      const targets = [node, ...(element.labels ?? [])].filter((target) => boxesOf(target).length > 0);
      const root = element.getRootNode();
      const isOurs = (hit) => hit === root.host || [element, ...targets].some((target) => isWithin(hit, target));
      let cover;
      for (const mayScroll of [window !== top, true]) {
        for (const target of targets) {
          const centred = { block: "center", inline: "center", behavior: "instant" };
          if (mayScroll) (target === node ? element : target).scrollIntoView(centred);
          for (const box of boxesOf(target)) {
            const [left, right] = [Math.max(box.left, 0), Math.min(box.right, innerWidth)];
            const [upper, lower] = [Math.max(box.top, 0), Math.min(box.bottom, innerHeight)];
            const point = { x: (left + right) / 2, y: (upper + lower) / 2 };
            const hit = left < right && upper < lower && root.elementFromPoint(point.x, point.y);
            if (hit && isOurs(hit)) return point;
            cover = hit || cover;
          }
        }
      }
      if (element.localName === "option") throw "This is an option of a list: use select on the list.";
      throw cover ? covered(cover) : "The element is not visible.";
    },
    outOfFrame(inner) {
      const { x, y, scale } = placement();
      const point = { x: x + inner.x * scale, y: y + inner.y * scale };
      const hit = element.getRootNode().elementFromPoint(point.x, point.y);
      if (hit === element) return point;
      throw hit ? covered(hit) : "The element's frame is not visible.";
    },
    intoFrame(outer) {
      const { x, y, scale } = placement();
      return { x: (outer.x - x) / scale, y: (outer.y - y) / scale };
    },

    admitClick() {
      if (element.matches(":disabled")) throw "The element is disabled.";
    },
    admitFill(text) {
      const isField = element.matches("input, textarea") && !BUTTON_INPUTS.includes(element.type);
      if (!isField && !element.isContentEditable) throw "The element takes no text. Use click or select.";
      if (element.matches(":disabled") || element.readOnly) throw "The field is disabled or read-only.";
      if (![...PICKED_INPUTS, "number"].includes(element.type)) return;
      const trial = Object.assign(element.cloneNode(), { value: text });
      if (trial.value !== text.toLowerCase() && trial.value !== text) {
        throw `A field of type ${element.type} does not take that. Dates go as 2030-12-31, times as 23:59.`;
      }
    },
    admitSelect(wanted) {
      if (element.localName !== "select") throw "The element is not a native list. Click it, then click an option.";
      if (element.matches(":disabled")) throw "The list is disabled.";
      if (wanted.length > 1 && !element.multiple) throw "The list takes only one option.";
      optionsFor(wanted);
    },

    focus() {
      let target = element;
      while (target.isContentEditable && target.parentElement?.isContentEditable) target = target.parentElement;
      target.focus();
      if (target.getRootNode().activeElement !== target) throw "The element does not take the focus.";
    },
    // True if the text is still to be typed, over what is now selected.
    beginFill(text) {
      if (PICKED_INPUTS.includes(element.type)) {
        element.value = text;
        announce();
        return false;
      }
      if (element.matches("input, textarea")) element.select();
      else getSelection().selectAllChildren(element);
      return true;
    },
    select(wanted) {
      const chosen = optionsFor(wanted);
      for (const option of element.options) option.selected = chosen.includes(option);
      announce();
    },
  };
  return jobs[job](...parameters);
})
