package Workloads "The benchmark models, with the few parts that they need"
  package Electrical
    connector Pin
      Real v;
      flow Real i;
    end Pin;

    partial model OnePort
      Pin p, n;
      Real v, i;
    equation
      v = p.v - n.v;
      i = p.i;
      p.i + n.i = 0;
    end OnePort;

    model Ground
      Pin p;
    equation
      p.v = 0;
    end Ground;

    model Source
      extends OnePort;
      input Real u;
    equation
      v = u;
    end Source;

    model Resistor
      extends OnePort;
      parameter Real R;
    equation
      v = R * i;
    end Resistor;

    model Winding
      extends OnePort;
      parameter Real R, alpha, T_ref;
      Thermal.Port heat;
    equation
      v = R * (1 + alpha * (heat.T - T_ref)) * i;
      heat.Q = -v * i;
    end Winding;

    model Inductor
      extends OnePort(i(start = 0, fixed = true));
      parameter Real L;
    equation
      L * der(i) = v;
    end Inductor;

    model Capacitor
      extends OnePort(v(start = 0, fixed = true));
      parameter Real C;
    equation
      C * der(v) = i;
    end Capacitor;

    model EMF
      extends OnePort;
      parameter Real k;
      Rotational.Flange flange;
    equation
      v = k * der(flange.phi);
      flange.tau = -k * i;
    end EMF;

    partial model Ideal
      extends OnePort;
      parameter Real Ron = 1e-3, Goff = 1e-6;
      Boolean off;
      Real s "Along the characteristic";
    equation
      v = s * (if off then 1 else Ron);
      i = s * (if off then Goff else 1);
    end Ideal;

    model Diode
      extends Ideal(off(start = true));
    equation
      off = s < 0;
    end Diode;

    model Chopper
      extends Ideal(off(start = false, fixed = true));
      parameter Real period, duty;
    equation
      when sample(period, period) then
        off = false;
      elsewhen sample(duty * period, period) then
        off = true;
      end when;
    end Chopper;
  end Electrical;

  package Rotational
    connector Flange
      Real phi;
      flow Real tau;
    end Flange;

    model Inertia
      parameter Real J;
      Flange a, b;
      Real phi, w;
    equation
      a.phi = phi;
      b.phi = phi;
      w = der(phi);
      J * der(w) = a.tau + b.tau;
    end Inertia;

    model Gear
      parameter Real ratio;
      Flange a, b;
    equation
      a.phi = ratio * b.phi;
      ratio * a.tau + b.tau = 0;
    end Gear;

    model Damper "To the ground"
      parameter Real d;
      Flange a;
    equation
      a.tau = d * der(a.phi);
    end Damper;
  end Rotational;

  package Thermal
    connector Port
      Real T;
      flow Real Q;
    end Port;

    model Capacitor
      parameter Real C;
      Port port;
      Real T(fixed = true);
    equation
      T = port.T;
      C * der(T) = port.Q;
    end Capacitor;

    model Conductor
      parameter Real G;
      Port a, b;
    equation
      a.Q = G * (a.T - b.T);
      a.Q + b.Q = 0;
    end Conductor;

    model Radiation
      parameter Real Gr;
      Port a, b;
    equation
      a.Q = Gr * 5.670374419e-8 * (a.T ^ 4 - b.T ^ 4);
      a.Q + b.Q = 0;
    end Radiation;

    model Temperature
      parameter Real T;
      Port port;
    equation
      port.T = T;
    end Temperature;

    model Heater
      parameter Real Q;
      Port port;
    equation
      port.Q = -Q;
    end Heater;
  end Thermal;

  package Planar
    connector Frame
      Real x, y, phi;
      flow Real fx, fy, tau;
    end Frame;

    model World
      Frame b;
    equation
      b.x = 0;
      b.y = 0;
      b.phi = 0;
    end World;

    model Revolute
      Frame a, b;
      Real phi(fixed = true, stateSelect = StateSelect.always);
      Real w(start = 0, fixed = true, stateSelect = StateSelect.always);
    equation
      w = der(phi);
      b.x = a.x;
      b.y = a.y;
      b.phi = a.phi + phi;
      a.fx + b.fx = 0;
      a.fy + b.fy = 0;
      a.tau = 0;
      b.tau = 0;
    end Revolute;

    model Rod "Hangs down at an angle of zero"
      parameter Real length;
      Frame a, b;
      Real rx = length * sin(a.phi), ry = -length * cos(a.phi);
    equation
      b.x = a.x + rx;
      b.y = a.y + ry;
      b.phi = a.phi;
      a.fx + b.fx = 0;
      a.fy + b.fy = 0;
      a.tau + b.tau + rx * b.fy - ry * b.fx = 0;
    end Rod;

    model PointMass
      parameter Real m, g = 9.81;
      Frame a;
      Real vx = der(a.x), vy = der(a.y);
    equation
      m * der(vx) = a.fx;
      m * der(vy) = a.fy - m * g;
      a.tau = 0;
    end PointMass;
  end Planar;

  model Motor
    Electrical.Source supply(u = 24);
    Electrical.Winding winding(R = 0.5, alpha = 0.0039, T_ref = 293.15);
    Electrical.Inductor coil(L = 1e-3);
    Electrical.EMF emf(k = 0.05);
    Electrical.Ground ground;
    Rotational.Inertia rotor(J = 1e-4);
    Rotational.Gear gear(ratio = 10);
    Rotational.Inertia load(J = 0.02, phi(start = 0, fixed = true), w(start = 0, fixed = true));
    Rotational.Damper friction(d = 0.05);
    Thermal.Capacitor copper(C = 150, T(start = 293.15));
    Thermal.Conductor cooling(G = 0.5);
    Thermal.Temperature air(T = 293.15);
    output Real out1 = load.w, out2 = copper.T;
  equation
    connect(supply.p, winding.p);
    connect(winding.n, coil.p);
    connect(coil.n, emf.p);
    connect(emf.n, ground.p);
    connect(supply.n, ground.p);
    connect(emf.flange, rotor.a);
    connect(rotor.b, gear.a);
    connect(gear.b, load.a);
    connect(load.b, friction.a);
    connect(winding.heat, copper.port);
    connect(copper.port, cooling.a);
    connect(cooling.b, air.port);
  end Motor;

  model Buck
    Electrical.Source supply(u = 24);
    Electrical.Chopper switch(period = 20e-6, duty = 0.4);
    Electrical.Diode diode;
    Electrical.Inductor coil(L = 100e-6);
    Electrical.Capacitor c(C = 100e-6);
    Electrical.Resistor load(R = 20);
    Electrical.Ground ground;
    output Real out1 = load.v;
  equation
    connect(supply.p, switch.p);
    connect(switch.n, diode.n);
    connect(switch.n, coil.p);
    connect(coil.n, c.p);
    connect(coil.n, load.p);
    connect(supply.n, ground.p);
    connect(diode.p, ground.p);
    connect(c.n, ground.p);
    connect(load.n, ground.p);
  end Buck;

  partial model Driven
    Electrical.Source source(u = 1 - exp(-time / 0.05));
    Electrical.Ground ground;
  equation
    connect(source.n, ground.p);
  end Driven;

  model Line
    extends Driven;
    parameter Integer N;
    Electrical.Resistor r[N](each R = 0.5 / N), load(R = 1);
    Electrical.Inductor l[N](each L = 1 / N);
    Electrical.Capacitor c[N](each C = 1 / N);
    output Real out1 = load.v;
  equation
    connect(source.p, r[1].p);
    for k in 1:N loop
      connect(r[k].n, l[k].p);
      connect(l[k].n, c[k].p);
      connect(c[k].n, ground.p);
    end for;
    for k in 2:N loop
      connect(c[k - 1].p, r[k].p);
    end for;
    connect(c[N].p, load.p);
    connect(load.n, ground.p);
  end Line;

  model Ladder
    extends Driven;
    parameter Integer N;
    Electrical.Resistor r[N](each R = 1 / N);
    Electrical.Capacitor c[N](each C = 1 / N);
    output Real out1 = c[N].v;
  equation
    connect(source.p, r[1].p);
    for k in 1:N loop
      connect(r[k].n, c[k].p);
      connect(c[k].n, ground.p);
    end for;
    for k in 2:N loop
      connect(c[k - 1].p, r[k].p);
    end for;
  end Ladder;

  model Plate
    parameter Integer N;
    Thermal.Capacitor cell[N, N](each C = 1000 / N ^ 2, each T(start = 300));
    Thermal.Radiation radiation[N, N](each Gr = 0.1 / N ^ 2);
    Thermal.Conductor down[N - 1, N](each G = 2), across[N, N - 1](each G = 2);
    Thermal.Temperature sky(T = 300);
    Thermal.Heater heater(Q = 200);
    output Real out1 = cell[1, 1].T, out2 = cell[N, N].T;
  equation
    connect(heater.port, cell[1, 1].port);
    for i in 1:N, j in 1:N loop
      connect(cell[i, j].port, radiation[i, j].a);
      connect(radiation[i, j].b, sky.port);
    end for;
    for i in 1:N - 1, j in 1:N loop
      connect(cell[i, j].port, down[i, j].a);
      connect(down[i, j].b, cell[i + 1, j].port);
      connect(cell[j, i].port, across[j, i].a);
      connect(across[j, i].b, cell[j, i + 1].port);
    end for;
  end Plate;

  model Chain
    parameter Integer N;
    Planar.World world;
    Planar.Revolute joint[N](phi(start = {if k == 1 then asin(0.5) else 0 for k in 1:N}));
    Planar.Rod rod[N](each length = 1 / N);
    Planar.PointMass body[N](each m = 1);
    output Real out1 = body[N].a.x;
  equation
    connect(world.b, joint[1].a);
    for k in 1:N loop
      connect(joint[k].b, rod[k].a);
      connect(rod[k].b, body[k].a);
    end for;
    for k in 2:N loop
      connect(rod[k - 1].b, joint[k].a);
    end for;
  end Chain;
end Workloads;
