import java.lang.instrument.ClassDefinition;
import java.lang.instrument.ClassFileTransformer;
import java.util.TreeSet;

/** Nothing stands in for a method of the JDK that an agent has changed. HotSpot goes on using its own {@code tan}. */
public class Intrinsics {
  static final int DLOAD_0 = 0x26, ILOAD_0 = 0x1a, ALOAD_0 = 0x2a, IRETURN = 0xac, DRETURN = 0xaf, RETURN = 0xb1;

  static int use(int zero) {
    new Intrinsics();
    return (int) Math.tan(zero) * 10 + Short.reverseBytes((short) zero);
  }

  static void report() {
    TreeSet<Integer> seen = new TreeSet<>();
    Probe.constructed = 0;
    for (int i = 0; i < 20_000; i++) seen.add(use(i / 20_000));
    System.out.println(seen + " " + Probe.constructed);
  }

  static ClassDefinition original(Class<?> type) {
    return new ClassDefinition(type, Agent.fileOf(type.getName()));
  }

  static ClassDefinition changed(Class<?> type, String method, int load, String probe, String descriptor, int end) {
    return new ClassDefinition(type, ClassEditor.delegate(Agent.fileOf(type.getName()), method, load, probe, descriptor, end));
  }

  public static void main(String[] args) {
    // Only then is a changed module made to read the unnamed ones.
    Agent.instrumentation.addTransformer(new ClassFileTransformer() {});
    Probe.watched = Intrinsics.class;
    report();
    // Reading and editing class files needs the real `reverseBytes`.
    ClassDefinition[] originals = {original(Math.class), original(Short.class), original(Object.class)};
    Agent.redefine(
        changed(Math.class, "tan(D)D", DLOAD_0, "tan", "(D)D", DRETURN),
        changed(Short.class, "reverseBytes(S)S", ILOAD_0, "reverseBytes", "(S)S", IRETURN),
        changed(Object.class, "<init>()V", ALOAD_0, "constructed", "(Ljava/lang/Object;)V", RETURN));
    report();
    Agent.redefine(originals);
    report();
  }
}
