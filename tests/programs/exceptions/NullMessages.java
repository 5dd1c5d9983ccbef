import static support.Checks.say;

/** What a NullPointerException says of the expression that was null. */
class NullMessages {
  static class Node {
    static Node root;
    Node next;
    String[] names = new String[2];
    int[] indices = {0};

    static Node none() { return null; }
    String[] names() { return names; }
    int zero() { return 0; }
    void take(Object a, String b, StringBuilder c, Object[] d, java.util.List<String> e) {}
  }

  static void show(String label, Runnable action) {
    try {
      action.run();
    } catch (NullPointerException e) {
      say(label, e.getMessage());
    }
  }

  static void assignedAfterwardsInLoop(Node node) {
    while (true) node = node.next;
  }

  static void assignedOnOnePath(Node node, boolean assign) {
    if (assign) node = null;
    node.zero();
  }

  static void assignedAmongArguments(String text) {
    text.concat(text = "x");
  }

  static void run(String[] none) {
    String[] many = new String[70000];
    Object[][][][][][][] grid = new Object[1][1][1][1][1][1][1];
    int[] zero = {0};
    Node ring = new Node();
    ring.next = ring;
    show("new array", () -> (new Object[] {"a", null})[1].hashCode());
    show("new object", () -> new Node().next.hashCode());
    show("either array", () -> (none.length > 0 ? none : new String[3])[2].length());
    show("either value", () -> (none.length > 0 ? none[0] : null).length());
    show("computed index", () -> ring.names[none.length + 1].length());
    show("large index", () -> many[66000].length());
    show("calls", () -> ring.names()[ring.zero()].length());
    show("element as index", () -> many[ring.indices[0]].length());
    show("long chain", () -> ring.next.next.next.next.next.next.names[0].length());
    show("many dimensions", () -> grid[0][0][0][0][0][0][0].hashCode());
    show("nested indices", () -> many[zero[zero[zero[zero[zero[zero[zero[0]]]]]]]].length());
    show("cast result", () -> ((String) (Object) Node.none()).length());
    show("parameter types", () -> Node.root.take(null, null, null, null, null));
    show("assigned afterwards in a loop", () -> assignedAfterwardsInLoop(new Node()));
    show("assigned on one path", () -> assignedOnOnePath(null, true));
    show("assigned among the arguments", () -> assignedAmongArguments(null));
  }
}
