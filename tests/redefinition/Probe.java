/** What the changed methods of the JDK call. It is on the boot class path. */
public class Probe {
  public static Class<?> watched;
  public static int constructed;

  public static double tan(double angle) { return 7; }

  public static short reverseBytes(short value) { return 9; }

  public static void constructed(Object object) {
    if (object.getClass() == watched) constructed++;
  }
}
