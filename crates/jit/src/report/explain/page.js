const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function showCode(number) {
  if (!all('main').some(main => main.dataset.code === number)) return;
  all('main').forEach(main => (main.hidden = main.dataset.code !== number));
  all('.event').forEach(event => event.classList.toggle('shown', event.dataset.code === number));
}

function reveal(listing) {
  const line = listing.querySelector('.exact') ?? listing.querySelector('.related');
  if (line) listing.scrollTop = line.offsetTop - listing.clientHeight / 3;
}

// Related lines are the calls that the chosen one was inlined through, and what was inlined at it.
function highlight(chosen) {
  const at = chosen.dataset.at;
  for (const listing of all('code', chosen.closest('main'))) {
    for (const line of listing.children) {
      const other = line.dataset.at;
      const isRelated = other && (other.startsWith(at) || at.startsWith(other));
      line.className = other === at ? 'exact' : isRelated ? 'related' : '';
    }
    if (listing !== chosen.parentNode) reveal(listing);
  }
}

addEventListener('DOMContentLoaded', () => {
  all('.event').forEach(event => document.getElementById('history').append(event));
  showCode(all('main').at(-1)?.dataset.code);
});

addEventListener('click', ({ target }) => {
  const [event, heading] = [target.closest('.event'), target.closest('button')];
  if (event) showCode(event.dataset.code);
  if (heading && !heading.parentNode.classList.toggle('folded')) reveal(heading.nextSibling);
  if (target.dataset.at) highlight(target);
});
