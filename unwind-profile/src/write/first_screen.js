// A flame graph grows upwards and a page opens at its top, so a few deep stacks would leave the
// first screen empty. This hides all but the lowest rows, until the reader first does something.
/** @param {number} pixels */
function showOnlyLowest(pixels) {
    const page = document.documentElement, frames = document.getElementById('frames');
    const graph = frames.getBBox(), hidden = graph.height - pixels;
    if (hidden < 32) return;

    const add = (tag, text) => {
        const element = page.appendChild(document.createElementNS(page.namespaceURI, tag));
        element.textContent = text;
        return element;
    };
    const style = add('style', `
        :root { height: ${page.height.baseVal.value - hidden}px }
        #frames > g { transform: translateY(${-hidden - graph.y}px) }
        #details, #matched { transform: translateY(${-hidden}px) }`);
    frames.setAttribute('y', graph.y);
    const hint = add('text', 'Scroll up for deeper stacks');
    hint.setAttribute('x', frames.x.baseVal.value);
    hint.setAttribute('y', graph.y - 6);

    const showAll = () => {
        if (!style.isConnected) return;
        const scrolled = scrollY;
        style.remove();
        hint.remove();
        frames.removeAttribute('y');
        scrollTo(0, scrolled + hidden);
    };
    for (const event of ['wheel', 'keydown', 'click', 'touchmove', 'beforeprint']) {
        addEventListener(event, showAll);
    }
}
