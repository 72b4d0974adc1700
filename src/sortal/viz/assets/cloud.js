const { points, colours } = JSON.parse(document.querySelector("#data").textContent);
const canvas = document.querySelector("canvas");
const view = { yaw: 0.5, pitch: 0.3, zoom: 1 };

function project([x, y, z, code]) {
  const depth = z * Math.cos(view.yaw) - x * Math.sin(view.yaw);
  return {
    across: x * Math.cos(view.yaw) + z * Math.sin(view.yaw),
    up: y * Math.cos(view.pitch) - depth * Math.sin(view.pitch),
    near: y * Math.sin(view.pitch) + depth * Math.cos(view.pitch),
    colour: colours.at(code),
  };
}

function draw() {
  const width = (canvas.width = canvas.clientWidth * devicePixelRatio);
  const height = (canvas.height = canvas.clientHeight * devicePixelRatio);
  const pen = canvas.getContext("2d");
  const scale = 0.45 * view.zoom * Math.min(width, height);
  const size = devicePixelRatio * (points.length > 2000 ? 1.8 : 3.5);
  for (const { across, up, near, colour } of points.map(project).sort((a, b) => a.near - b.near)) {
    const radius = size * (1 + 0.4 * Math.tanh(near));
    pen.fillStyle = colour;
    pen.beginPath();
    pen.arc(width / 2 + scale * across, height / 2 - scale * up, radius, 0, 2 * Math.PI);
    pen.fill();
  }
}

function turn(right, down) {
  view.yaw += right / 150;
  view.pitch += down / 150;
  draw();
}

const ARROWS = { ArrowLeft: [-15, 0], ArrowRight: [15, 0], ArrowUp: [0, -15], ArrowDown: [0, 15] };
canvas.onpointermove = (event) => event.buttons && turn(event.movementX, event.movementY);
canvas.onwheel = (event) => {
  view.zoom *= Math.exp(-event.deltaY / 500);
  draw();
};
onkeydown = (event) => event.key in ARROWS && turn(...ARROWS[event.key]);
onresize = draw;
draw();
