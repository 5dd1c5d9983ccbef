import java.util.Arrays;

/** Prints what the launcher made of its command line. */
public class Echo {
  public static void main(String[] args) {
    System.out.println(Arrays.toString(args));
    for (String name : new String[] {"java.class.path", "sun.java.command", "a", "b"}) {
      System.out.println(name + "=" + System.getProperty(name));
    }
    System.out.println("assertions " + Echo.class.desiredAssertionStatus() + ", boot " + (Echo.class.getClassLoader() == null));
    if (Arrays.asList(args).contains("throw")) throw new IllegalStateException("asked to");
    if (Arrays.asList(args).contains("exit")) System.exit(42);
  }
}

class NoMain {}

class InstanceMain {
  public void main(String[] args) {}
}

class FailsToInitialize {
  static final int VALUE = Integer.parseInt("x");

  public static void main(String[] args) {}
}
