import java.lang.instrument.ClassFileTransformer;

/** What only a native agent can see, and native methods that an agent wraps. */
public class Tool {
  static native boolean hasSeenObject();
  static native int askToRetransform();
  static native boolean isCallerObsolete();
  static native int callThroughFirstId(Class<?> holder);
  static native void register(Class<?> wrapped);

  static void natives(String when) {
    System.out.println(when + ": " + Wrapped1.found() + " " + Wrapped1.registered());
  }

  public static void main(String[] args) {
    System.out.println("Object was seen: " + hasSeenObject() + ", too late to retransform: " + askToRetransform());
    try {
      "".repeat(-1);
    } catch (IllegalArgumentException e) {
      System.out.println(e.getMessage());
    }

    System.out.println("id: " + callThroughFirstId(Framed1.class));
    System.out.println("same code is obsolete: " + Framed1.kept(() -> Agent.redefine(Framed1.class, '2')));
    System.out.println("id: " + callThroughFirstId(Framed1.class));
    System.out.println("changed code is obsolete: " + Framed1.changed(() -> Agent.redefine(Framed1.class, '1')));
    System.out.println("current code is obsolete: " + Framed1.changed(() -> {}));

    register(Wrapped1.class);
    natives("plain");
    Agent.redefine(Wrapped1.class, '1');
    natives("redefined");
    ClassFileTransformer wrapper = new ClassFileTransformer() {};
    Agent.instrumentation.addTransformer(wrapper);
    Agent.instrumentation.setNativeMethodPrefix(wrapper, "inner_");
    Agent.redefine(Wrapped1.class, '2');
    natives("wrapped");
    register(Wrapped1.class);
    natives("registered again");
    Agent.redefine(Wrapped1.class, '1');
    natives("unwrapped");
  }
}

class Framed1 {
  static int value() { return 1; }
  static boolean kept(Runnable change) { change.run(); return Tool.isCallerObsolete(); }
  static boolean changed(Runnable change) { change.run(); return Tool.isCallerObsolete(); }
}

class Framed2 {
  static int value() { return Integer.parseInt("2"); }
  static boolean kept(Runnable change) { change.run(); return Tool.isCallerObsolete(); }
  static boolean changed(Runnable change) { value(); change.run(); return Tool.isCallerObsolete(); }
}

class Wrapped1 {
  static native int found();
  static native int registered();
}

class Wrapped2 {
  static int found() { return 10 + inner_found(); }
  static int registered() { return 20 + inner_registered(); }
  private static native int inner_found();
  private static native int inner_registered();
}
