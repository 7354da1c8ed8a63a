/* Work for Windows and macOS that needs no library. It writes expressions as text, parses them,
 * simplifies and evaluates them, and sorts and indexes the results. */
#define KEEP __attribute__((noinline))

typedef struct Node { int kind; long value; struct Node *left, *right; } Node;
enum { NUMBER, VARIABLE, ADD, SUBTRACT, MULTIPLY, NEGATE, ROUND_SIZE = 64 };

static unsigned long seed = 1;
static char text[1 << 16], *cursor;
static Node pool[1 << 16], *next_node;
int _fltused;

KEEP static unsigned random_below(unsigned limit) {
    seed = seed * 1103515245 + 12345;
    return (seed >> 16 & 0x7fff) % limit;
}

KEEP static void write_number(unsigned number) {
    if (number > 9) write_number(number / 10);
    *cursor++ = '0' + number % 10;
}

KEEP static void write_expression(int depth);

KEEP static void write_operand(int depth) {
    if (depth == 0 || random_below(6) == 0) {
        if (random_below(3)) write_number(random_below(5000));
        else *cursor++ = 'a' + random_below(26);
        return;
    }
    if (random_below(5) == 0) *cursor++ = '-';
    *cursor++ = '(';
    write_expression(depth - 1);
    *cursor++ = ')';
}

KEEP static void write_expression(int depth) {
    write_operand(depth);
    *cursor++ = "+-*"[random_below(3)];
    write_operand(depth);
    *cursor = 0;
}

KEEP static Node *new_node(int kind, long value, Node *left, Node *right) {
    *next_node = (Node){kind, value, left, right};
    return next_node++;
}

KEEP static long read_number(void) {
    long value = 0;
    while (*cursor >= '0' && *cursor <= '9') value = 10 * value + *cursor++ - '0';
    return value;
}

KEEP static Node *parse_sum(void);

KEEP static Node *parse_operand(void) {
    if (*cursor == '-') return cursor++, new_node(NEGATE, 0, parse_operand(), 0);
    if (*cursor >= 'a') return new_node(VARIABLE, *cursor++ - 'a', 0, 0);
    if (*cursor != '(') return new_node(NUMBER, read_number(), 0, 0);
    cursor++;
    Node *inner = parse_sum();
    cursor++;
    return inner;
}

KEEP static Node *parse_product(void) {
    Node *left = parse_operand();
    while (*cursor == '*') cursor++, left = new_node(MULTIPLY, 0, left, parse_operand());
    return left;
}

KEEP static Node *parse_sum(void) {
    Node *left = parse_product();
    while (*cursor == '+' || *cursor == '-') {
        int kind = *cursor++ == '+' ? ADD : SUBTRACT;
        left = new_node(kind, 0, left, parse_product());
    }
    return left;
}

KEEP static long apply(int kind, long left, long right) {
    return (kind == ADD ? left + right : kind == SUBTRACT ? left - right : left * right) % 10007;
}

KEEP static long evaluate(const Node *node, const long *variables) {
    switch (node->kind) {
    case NUMBER: return node->value;
    case VARIABLE: return variables[node->value];
    case NEGATE: return -evaluate(node->left, variables);
    default: return apply(node->kind, evaluate(node->left, variables), evaluate(node->right, variables));
    }
}

KEEP static Node *simplify(Node *node) {
    if (node->left) node->left = simplify(node->left);
    if (node->right) node->right = simplify(node->right);
    if (!node->right || node->left->kind != NUMBER || node->right->kind != NUMBER) return node;
    return new_node(NUMBER, apply(node->kind, node->left->value, node->right->value), 0, 0);
}

KEEP static int is_smaller(long a, long b) { return a < b; }

KEEP static void sort(long *items, int count, int (*before)(long, long)) {
    if (count < 2) return;
    int low = 0;
    for (int i = 1; i < count; i++) {
        if (!before(items[i], items[0])) continue;
        long item = items[i];
        items[i] = items[++low], items[low] = item;
    }
    long pivot = items[0];
    items[0] = items[low], items[low] = pivot;
    sort(items, low, before);
    sort(items + low + 1, count - low - 1, before);
}

KEEP static Node *insert(Node *tree, long value) {
    if (!tree) return new_node(NUMBER, value, 0, 0);
    if (is_smaller(value, tree->value)) tree->left = insert(tree->left, value);
    else tree->right = insert(tree->right, value);
    return tree;
}

KEEP static void run_round(void) {
    long variables[26], results[ROUND_SIZE];
    Node *index = 0;
    next_node = pool, cursor = text;
    write_expression(8);
    for (int i = 0; i < ROUND_SIZE; i++) {
        cursor = text;
        Node *mark = next_node, *tree = simplify(parse_sum());
        for (int j = 0; j < 26; j++) variables[j] = random_below(100);
        results[i] = evaluate(tree, variables);
        next_node = mark;
        index = insert(index, results[i]);
    }
    sort(results, ROUND_SIZE, is_smaller);
}

void guest_main(void) {
    for (;;) run_round();
}
